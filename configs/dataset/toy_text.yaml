# @package _global_
defaults:
  - override /backbone: tfm

dataset:
  _target_: ensembles.data.published.toy_text.ToyText
  name: toy_text
  vocabulary_size: 30000
  max_words: 400
K: 9
train:
  epochs: 8
  lr: 3e-3
  patience: null
