# @package _global_
K: 16
backbone:
  depth: 2
  width: 128
train:
  lr: 2e-3
  optimizer: adamw
