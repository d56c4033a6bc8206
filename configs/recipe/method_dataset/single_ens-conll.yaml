# @package _global_
method:
  sampling: normal
