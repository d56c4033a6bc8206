# @package _global_
# Reduced recipes for a laptop. What has no file under recipe/cpu/ is small enough as published.
defaults:
  - _self_
  - optional /recipe/cpu/backbone: ${backbone}
  - optional /recipe/cpu/dataset: ${dataset}
  - optional /recipe/cpu/method: ${method}

budget: cpu
