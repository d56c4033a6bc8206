# @package _global_
K: 9
method:
  _target_: ensembles.methods.single_ens.SingleEns
  name: single_ens
  K: ${K}
  scale: 1.0 # the length of the orthogonal vectors
  sampling: bootstrap # or normal
