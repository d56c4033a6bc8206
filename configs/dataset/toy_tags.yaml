# @package _global_
defaults:
  - /recipe/tagging
  - _self_
  - override /backbone: tfm

dataset:
  _target_: ensembles.data.published.toy_tags.ToyTags
  name: toy_tags
  vocabulary_size: 30000
train:
  epochs: 12
  lr: 1e-2
  patience: null
