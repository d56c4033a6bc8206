# It replaces the recipe's schedule, and never stops early.
_target_: ensembles.methods.fge.Fge
name: fge
K: ${K}
branch: 0.8 # the share of the run before the cycles
cycle_epochs: 4
# Multiples of train.lr: Garipov et al.'s 0.05 and 0.0005 for ResNets, at a rate of 0.1.
high: 0.5
low: 0.005
