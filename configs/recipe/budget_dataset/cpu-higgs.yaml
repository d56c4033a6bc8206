# @package _global_
# The same network on at most 100,000 rows per split. Baldi's schedule is made for 200 epochs of 10 million.
dataset:
  limit: 100000
train:
  epochs: 10
  batch_size: 256
  lr: 1e-3
  optimizer: adam
  schedule: cosine
  warmup: 0.05
  patience: null
  min_epochs: 0
