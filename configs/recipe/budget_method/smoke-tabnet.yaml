# @package _global_
method:
  train:
    epochs: 2
    batch_size: 8
