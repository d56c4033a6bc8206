# @package _global_
defaults:
  - /recipe/small_tabnet
  - _self_

method:
  _target_: ensembles.methods.tabnet.Tabnet
  name: tabnet
