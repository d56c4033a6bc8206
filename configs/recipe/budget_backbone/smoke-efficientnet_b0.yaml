# @package _global_
backbone:
  imagenet_weights: false
