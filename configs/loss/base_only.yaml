# Figure 2: L_b alone.
defaults:
  - full
  - _self_

s_c: 0.0
s_e: 0.0
