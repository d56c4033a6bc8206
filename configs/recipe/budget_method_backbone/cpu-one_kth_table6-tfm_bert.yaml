# @package _global_
# The sizes stay those of the table, and only the schedule is reduced.
defaults:
  - /recipe/method_backbone/one_kth_table6-tfm_bert
