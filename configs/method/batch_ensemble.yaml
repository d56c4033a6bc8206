# @package _global_
K: 4
method:
  _target_: ensembles.methods.batch_ensemble.BatchEnsemble
  name: batch_ensemble
  K: ${K}
  spread: 0.5 # of the members' scales around 1, at the start
  fast_rate: 0.5 # their rate, as a multiple of train.lr
