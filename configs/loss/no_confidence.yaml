# Figure 2, setting 6: L_b and L_e.
defaults:
  - full
  - _self_

s_c: 0.0
