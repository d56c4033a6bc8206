# @package _global_
defaults:
  - /recipe/blastchar_fixed_length
