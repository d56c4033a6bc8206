# @package _global_
defaults:
  - override /backbone: mlp

dataset:
  _target_: ensembles.data.published.blastchar.Blastchar
  name: blastchar
