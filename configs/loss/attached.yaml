# Figure 2, setting 4: all three losses, and L_e updates the members too.
defaults:
  - full
  - _self_

detach: false
