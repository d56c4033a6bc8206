# @package _global_
method:
  patience: 50
