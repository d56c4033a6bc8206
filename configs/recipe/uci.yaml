# @package _global_
# The recipe of Lakshminarayanan et al. 2017, except for the rate: at their stated 0.1, training can be unstable.
K: 5
dataset:
  valid_share: 0.0 # of the training rows; the published splits have no validation rows
train:
  epochs: 40
  batch_size: 100
  lr: 0.01
  optimizer: adam
  weight_decay: 0.0
  select: last
  patience: null
