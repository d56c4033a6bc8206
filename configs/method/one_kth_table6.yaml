# @package _global_
# 1/K Ens with the members of SingleEns's Table 6, which are sized for K=9 by a count that includes frozen weights.
K: 9
method:
  _target_: ensembles.methods.one_kth_ensemble.OneKthEnsemble
  name: one_kth_table6
  K: ${K}
  sampling: normal # or bootstrap
  size: given
