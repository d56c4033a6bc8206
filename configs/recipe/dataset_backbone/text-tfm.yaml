# @package _global_
defaults:
  - /recipe/own_transformer
  - _self_

train:
  patience: 4
