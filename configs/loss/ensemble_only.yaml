# Figure 2, setting 7: L_e alone, which updates the members.
defaults:
  - full
  - _self_

s_b: 0.0
s_c: 0.0
detach: false
