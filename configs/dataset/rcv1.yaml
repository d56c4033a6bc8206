# @package _global_
defaults:
  - override /backbone: tfm_bert

dataset:
  _target_: ensembles.data.published.rcv1.Rcv1
  name: rcv1
  vocabulary_size: 30000
  max_words: 400
K: 9
