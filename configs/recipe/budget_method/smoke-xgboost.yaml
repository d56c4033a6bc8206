# @package _global_
method:
  rounds: 5
