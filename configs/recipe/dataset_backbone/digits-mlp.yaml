# @package _global_
backbone:
  width: 64
train:
  epochs: 20
