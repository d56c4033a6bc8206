# @package _global_
defaults:
  - /recipe/small_gate_encoder
  - _self_

train:
  epochs: 30
  batch_size: 64
  schedule: cosine
  warmup: 0.05
  select: last # The rate ends at zero, and a few hundred validation images cannot tell the last epochs apart.
