# @package _global_
# What SingleEns's Table 5 changes for sequence labelling, with a stopping rule that all methods share.
K: 9
train:
  epochs: 150
  batch_size: 32
  clip: 5.0
  label_smoothing: 0.0
  select: f1
  patience: 25
