# @package _global_
K: 4
method:
  _target_: ensembles.methods.packed.Packed
  name: packed
  K: ${K}
  alpha: 2.0 # all members together are this many times as wide as the backbone
  gamma: 2 # subgroups in each member's wide convolutions
