# @package _global_
K: 3
method:
  _target_: ensembles.methods.mimo.Mimo
  name: mimo
  K: ${K}
  repeats: 4 # how often a step shows each example to each slot
  shared: 0.5 # the share of rows with the same example in all slots; 0 needs a very wide network
