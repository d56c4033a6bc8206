# @package _global_
defaults:
  - /recipe/cpu/transformer
  - _self_

backbone:
  glove: 50
