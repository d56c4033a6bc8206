# @package _global_
defaults:
  - /recipe/cpu_transformer
