# A gate's frozen encoder does not count towards the weights that it matches.
defaults:
  - sane@like # the method whose trainable weights it matches
  - _self_

_target_: ensembles.methods.wide_single.WideSingle
name: wide_single
