# @package _global_
# Guolin Ke's boosting_tree_benchmarks, on the full file.
method:
  rounds: 500
  patience: null
  lr: 0.1
  leaves: 255
  row_share: 1.0
  column_share: 1.0
  l2: 0.0
  bins: 255
  min_hessian: 100.0
  min_hessian_rows: 9187500 # the full training split
