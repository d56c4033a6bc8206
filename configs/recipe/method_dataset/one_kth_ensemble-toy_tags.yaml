# @package _global_
backbone:
  width: 12
  depth: 1
  heads: 4
  feed_forward: 20
