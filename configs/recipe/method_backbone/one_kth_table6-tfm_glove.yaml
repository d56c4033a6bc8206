# @package _global_
# SingleEns's Table 6, which is sized for K=9.
backbone:
  glove: 50
  width: 50
  depth: 3
  heads: 10
  feed_forward: 128
