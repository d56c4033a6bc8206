# Figure 2, setting 3: L_b and L_e, which updates the members too.
defaults:
  - full
  - _self_

s_c: 0.0
detach: false
