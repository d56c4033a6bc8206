# @package _global_
K: 32
method:
  _target_: ensembles.methods.tabm.Tabm
  name: tabm
  K: ${K}
  dropout: 0.1
  variant: full # or mini, whose members differ only in their input scales and their heads
