# @package _global_
# The usual recipe for fine-tuning BERT (Devlin et al. 2019). A very small model wants a higher rate.
train:
  epochs: 3
  batch_size: 32
  lr: 3e-5
  optimizer: adamw
  weight_decay: 0.01
  schedule: linear
  warmup: 0.1
  clip: 1.0
  select: accuracy
  patience: null
