# @package _global_
K: 4
method:
  _target_: ensembles.methods.hyper_deep.HyperDeep
  name: hyper_deep
  K: ${K}
  trials: 100
  most_smoothing: 0.2
