# @package _global_
backbone:
  width: 96
  depth: 2
  heads: 4
  feed_forward: 192
  residual_dropout: 0.1
  attention_dropout: 0.0
train:
  epochs: 15
  lr: 1e-3
  schedule: cosine
  warmup: 0.05
