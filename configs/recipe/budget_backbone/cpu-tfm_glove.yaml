# @package _global_
defaults:
  - /recipe/cpu_transformer
  - _self_

backbone:
  glove: 50
  width: 64
  depth: 1
  feed_forward: 128
train:
  epochs: 10
  batch_size: 64
  lr: 8e-3
