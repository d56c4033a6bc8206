# @package _global_
method:
  most_smoothing: 2e-5
