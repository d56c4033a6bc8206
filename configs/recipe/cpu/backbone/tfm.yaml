# @package _global_
defaults:
  - /recipe/cpu/transformer
