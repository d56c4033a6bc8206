# @package _global_
# Under tfm_elmo the members' word vectors stay frozen, since K trained tables would outweigh the single model.
K: 9
method:
  _target_: ensembles.methods.one_kth_ensemble.OneKthEnsemble
  name: one_kth_ensemble
  K: ${K}
  sampling: normal # or bootstrap
  size: matched # `backbone` is the single model's, and K narrowed members have its weights; or given: it is one member's
