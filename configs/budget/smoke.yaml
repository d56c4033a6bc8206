# @package _global_
# A few small steps of the real network, to prove that a cell runs. Its scores mean nothing.
defaults:
  - _self_
  - optional /recipe/smoke/backbone: ${backbone}
  - optional /recipe/smoke/dataset: ${dataset}
  - optional /recipe/smoke/method: ${method}

budget: smoke
dataset:
  limit: 32
train:
  epochs: 2
  batch_size: 8
  min_epochs: 0
