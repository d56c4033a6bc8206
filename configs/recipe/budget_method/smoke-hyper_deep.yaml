# @package _global_
method:
  trials: 2
