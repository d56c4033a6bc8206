# @package _global_
defaults:
  - override /backbone: mlp

dataset:
  _target_: ensembles.data.blastchar.Blastchar
  name: blastchar
