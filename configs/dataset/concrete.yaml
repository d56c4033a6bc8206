# @package _global_
defaults:
  - /recipe/uci
  - _self_
  - override /backbone: mlp

dataset:
  _target_: ensembles.data.published.uci.Concrete
  name: concrete
