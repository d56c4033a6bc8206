# @package _global_
K: 32
method:
  _target_: ensembles.methods.tabm.Tabm
  name: tabm
  K: ${K}
  dropout: 0.1
