# Figure 2: L_c and L_e, which is all that updates the members.
defaults:
  - full
  - _self_

s_b: 0.0
detach: false
