# SANE's settings, with the gate fitted after the members.
defaults:
  - sane
  - _self_

_target_: ensembles.methods.stacking.Stacking
name: stacking
