# @package _global_
# Chen et al. 2020, as in SANE's A.1.2: the rate falls tenfold at epochs 150 and 225.
defaults:
  - cifar_200_epochs
  - _self_

train:
  epochs: 300
  milestones: [0.5, 0.75]
  decay: 0.1
