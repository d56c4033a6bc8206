# @package _global_
# A few small steps of the real network, to prove that a cell runs. Its scores mean nothing.
budget: smoke
dataset:
  limit: 32
train:
  epochs: 2
  batch_size: 8
  min_epochs: 0
