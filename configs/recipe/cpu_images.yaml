# @package _global_
defaults:
  - /recipe/small_gate_encoder
  - _self_

train:
  epochs: 8
  batch_size: 64
  schedule: cosine
  warmup: 0.05
