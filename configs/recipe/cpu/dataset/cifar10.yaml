# @package _global_
defaults:
  - /recipe/cpu/images
