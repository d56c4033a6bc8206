# It replaces the recipe's schedule, never stops early, and measures BatchNorm's statistics anew.
_target_: ensembles.methods.swa.Swa
name: swa
start: 0.8 # the share of the run before averaging: it starts with epoch 161 of 200
final: 0.1 # the rate while averaging, as a multiple of train.lr
