# @package _global_
defaults:
  - /recipe/boosting_higgs
  - _self_

method:
  depth: 0
