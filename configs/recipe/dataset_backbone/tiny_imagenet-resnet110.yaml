# @package _global_
# Huang et al. 2017 halve the 64 pixels in the first layer.
backbone:
  stem_stride: 2
