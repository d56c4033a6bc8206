# @package _global_
defaults:
  - /recipe/cpu_transformer
  - _self_

backbone:
  glove: 50
