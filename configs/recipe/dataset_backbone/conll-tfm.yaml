# @package _global_
defaults:
  - /recipe/own_transformer
  - _self_

train:
  lr: 5e-3
  patience: 6
