# @package _global_
# The sizes of SingleEns's Table 6 for TFM:GloVe.
backbone:
  width: 50
  depth: 3
  heads: 10
  feed_forward: 128
