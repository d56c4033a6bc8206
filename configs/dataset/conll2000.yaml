# @package _global_
defaults:
  - /recipe/tagging
  - _self_
  - override /backbone: tfm_elmo

dataset:
  _target_: ensembles.data.published.conll.Conll2000
  name: conll2000
  vocabulary_size: 30000
