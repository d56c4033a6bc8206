# @package _global_
defaults:
  - override /backbone: mlp

dataset:
  _target_: ensembles.data.published.checkerboard.Checkerboard
  name: checkerboard
K: 2
# 600 steps. The paper gives no length, and the gap between methods depends on it.
train:
  epochs: 30
  batch_size: 128
  lr: 0.01
  optimizer: adam
  weight_decay: 0.0
  select: nll
  patience: null
