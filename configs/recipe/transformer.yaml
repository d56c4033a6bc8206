# @package _global_
# SingleEns's Table 5. It gives no training length, so all methods share one stopping rule.
train:
  epochs: 100
  batch_size: 64
  lr: 1e-4
  optimizer: adam
  clip: 1.0
  label_smoothing: 0.1
  select: accuracy
  patience: 10
backbone:
  width: 200
  depth: 6
  heads: 8
  feed_forward: 2048
  residual_dropout: 0.2
  attention_dropout: 0.1
  feed_forward_dropout: 0.0
