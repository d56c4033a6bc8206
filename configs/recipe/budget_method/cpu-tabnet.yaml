# @package _global_
# The small network on every data set, HIGGS included.
defaults:
  - /recipe/small_tabnet
