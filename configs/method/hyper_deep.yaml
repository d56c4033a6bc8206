# @package _global_
# A random search, greedy selection on validation NLL, K seeds for each chosen setting, and a second selection.
# The result has up to K members, weighted by how often each was picked.
K: 4
method:
  _target_: ensembles.methods.hyper_deep.HyperDeep
  name: hyper_deep
  K: ${K}
  trials: 100
  most_smoothing: 0.2
