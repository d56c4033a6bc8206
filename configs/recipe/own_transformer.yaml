# @package _global_
# A Transformer that a laptop trains from scratch in minutes.
backbone:
  width: 64
  depth: 1
  heads: 4
  feed_forward: 128
  residual_dropout: 0.2
  attention_dropout: 0.0
train:
  epochs: 30
  batch_size: 32
  lr: 2e-3
  label_smoothing: 0.0
