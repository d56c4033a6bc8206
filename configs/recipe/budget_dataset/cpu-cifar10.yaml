# @package _global_
defaults:
  - /recipe/cpu_images
  - _self_

dataset:
  per_class: [1200, 400]
