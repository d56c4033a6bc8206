# @package _global_
# SANE's base model and recipe for Blastchar (A.1.1).
backbone:
  _target_: ensembles.backbones.mlp.Mlp
  name: mlp
  depth: 2
  width: 32
  block: glu # or relu
  embedding: 0 # the width of each number's piecewise-linear embedding, in tables
  most_embedded: null # a limit on their total width, for wide tables
  bounded: true # beyond the training range, embeddings go on gently and then stay level
train:
  epochs: 200
  batch_size: 128
  lr: 1e-3
  optimizer: adam
  weight_decay: 1e-3
  select: nll
  patience: 16
