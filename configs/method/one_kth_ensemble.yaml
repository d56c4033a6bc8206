# @package _global_
K: 9
method:
  _target_: ensembles.methods.one_kth_ensemble.OneKthEnsemble
  name: one_kth_ensemble
  K: ${K}
  sampling: normal # or bootstrap
