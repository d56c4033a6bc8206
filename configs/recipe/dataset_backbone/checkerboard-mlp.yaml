# @package _global_
# SANE's section 2.2.
backbone:
  depth: 1
  width: 20
  block: relu
