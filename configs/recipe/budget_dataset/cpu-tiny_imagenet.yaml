# @package _global_
defaults:
  - /recipe/cpu_images
  - _self_

dataset:
  limit: 20000
