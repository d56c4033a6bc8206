# @package _global_
# A third of the default widths, and so a ninth of the weights in the layers.
backbone:
  width: 20
  depth: 1
  heads: 4
  feed_forward: 44
