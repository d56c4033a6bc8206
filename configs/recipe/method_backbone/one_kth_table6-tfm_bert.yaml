# @package _global_
# SingleEns's Table 6, which is sized for K=9.
backbone:
  encoder: google-bert/bert-base-uncased
  width: 64
  depth: 3
  heads: 8
  feed_forward: 128
