# @package _global_
# A review is ten times as long as a sentence, so the network is smaller still.
dataset:
  max_words: 200
backbone:
  width: 48
  depth: 1
  feed_forward: 96
train:
  epochs: 3
  lr: 3e-3
