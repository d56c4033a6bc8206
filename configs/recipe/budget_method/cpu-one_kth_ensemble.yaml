# @package _global_
# A third of the reduced networks' widths, and so a ninth of the weights in their layers.
backbone:
  width: 32
  feed_forward: 64
