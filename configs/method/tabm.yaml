# @package _global_
# On your own tables, recipe/published.yaml picks the authors' recommended variant. It is by far the slowest network there.
K: 32
method:
  _target_: ensembles.methods.tabm.Tabm
  name: tabm
  K: ${K}
  dropout: 0.1
  variant: full # or mini, whose members differ only in their input scales and their heads
