# @package _global_
# DeVries and Taylor 2017 without Cutout, as in SANE's A.1.2: the rate falls fivefold at epochs 60, 120 and 160.
train:
  epochs: 200
  batch_size: 128
  lr: 0.1
  optimizer: sgd
  weight_decay: 5e-4
  schedule: step
  milestones: [0.3, 0.6, 0.8]
  decay: 0.2
  select: accuracy
