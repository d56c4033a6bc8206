# @package _global_
defaults:
  - /recipe/text_gate
