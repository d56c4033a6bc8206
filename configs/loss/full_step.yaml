# Eq. 2 weights a member's loss by about 1/K, which under SGD divides its step by K. This reading restores the step.
defaults:
  - full
  - _self_

full_step: true
