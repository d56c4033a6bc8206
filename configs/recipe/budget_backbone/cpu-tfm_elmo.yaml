# @package _global_
defaults:
  - /recipe/cpu_transformer
  - _self_

backbone:
  encoder: google-bert/bert-base-cased
  character_filters: 32
  embedding_dropout: 0.2
  feed_forward_dropout: 0.0
train:
  epochs: 6
  lr: 2e-3
