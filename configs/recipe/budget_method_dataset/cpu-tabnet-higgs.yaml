# @package _global_
method:
  decision_width: 16
  attention_width: 16
  steps: 3
  relaxation: 1.3
  train:
    epochs: 30
    batch_size: 1024
    lr: 0.02
    schedule: cosine
