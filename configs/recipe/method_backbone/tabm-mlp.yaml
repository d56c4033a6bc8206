# @package _global_
# The defaults of TabM's authors. The batch size and the length of training stay the data set's.
backbone:
  depth: 3
  width: 512
  block: relu
train:
  lr: 2e-3
  optimizer: adamw
  weight_decay: 3e-4
  clip: 1.0
