# @package _global_
backbone:
  width: 32
  depth: 1
  heads: 4
  feed_forward: 64
