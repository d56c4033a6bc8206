# @package _global_
defaults:
  - /recipe/boosting_higgs
  - _self_

method:
  min_leaf_rows: 1
