# @package _global_
# SingleEns's Table 6, which is sized for K=9.
backbone:
  encoder: elmo_256
  character_filters: 64 # with ELMo's 256 and GloVe's 50, the table's embedding dimension of 370
  width: 128
  depth: 4
  heads: 8
  feed_forward: 128
