# @package _global_
K: 9
method:
  _target_: ensembles.methods.one_kth_ensemble.OneKthEnsemble
  name: one_kth_ensemble
  K: ${K}
  sampling: normal # or bootstrap
  size: matched # `backbone` is the single model's, and K narrowed members have its weights; or given: it is one member's
