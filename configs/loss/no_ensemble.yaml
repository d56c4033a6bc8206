# Figure 2: L_b and L_c.
defaults:
  - full
  - _self_

s_e: 0.0
