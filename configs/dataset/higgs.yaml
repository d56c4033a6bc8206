# @package _global_
# The file is converted once into a memory-mapped cache of 1.24 GB. A shorter copy tests on the same share of its rows,
# but on at least 5,000, or on half of a file under 10,000.
defaults:
  - override /backbone: mlp

dataset:
  _target_: ensembles.data.published.higgs.Higgs
  name: higgs
# Baldi et al. 2014, with the rate of SANE's A.1.1.
train:
  epochs: 1000
  batch_size: 100
  lr: 0.01
  optimizer: sgd
  nesterov: false
  momentum: 0.9
  final_momentum: 0.99
  momentum_epochs: 200
  weight_decay: 2e-5
  schedule: exponential
  decay: 0.9999998 # 1 / 1.0000002 at every step
  min_lr: 1e-6
  select: nll
  patience: 10
  min_gain: 1e-5
  min_epochs: 200
