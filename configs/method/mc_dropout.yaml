# @package _global_
K: 30 # masks
method:
  _target_: ensembles.methods.mc_dropout.McDropout
  name: mc_dropout
  K: ${K}
  rate: 0.1
