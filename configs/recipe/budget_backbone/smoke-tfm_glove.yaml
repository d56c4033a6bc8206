# @package _global_
backbone:
  glove: 50
