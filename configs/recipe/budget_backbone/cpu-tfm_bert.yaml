# @package _global_
defaults:
  - /recipe/cpu_transformer
  - _self_

backbone:
  encoder: google-bert/bert-base-uncased
train:
  epochs: 5
  batch_size: 64
