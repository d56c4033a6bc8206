# @package _global_
defaults:
  - /recipe/cpu_images
