# @package _global_
defaults:
  - /recipe/small_gate_encoder
