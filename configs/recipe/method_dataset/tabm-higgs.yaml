# @package _global_
# The batch size and stopping rule of TabM's authors, in place of Baldi's schedule for SGD.
train:
  batch_size: 512
  schedule: constant
  patience: 16
  min_gain: 0.0
  min_epochs: 0
