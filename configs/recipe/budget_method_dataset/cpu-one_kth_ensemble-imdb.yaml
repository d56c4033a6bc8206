# @package _global_
backbone:
  width: 16
  feed_forward: 32
