# @package _global_
# SANE's A.1.1.
backbone:
  depth: 5
  width: 300
