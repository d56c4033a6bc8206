# @package _global_
backbone:
  _target_: ensembles.backbones.module.Module
  name: module
  factory: null # package.function, which gets one example's shape and the number of outputs, and returns an nn.Module
# A recipe that most networks tolerate.
train:
  epochs: 200
  batch_size: 128
  lr: 1e-3
  optimizer: adamw
  weight_decay: 0.01
  select: nll
  patience: 16
