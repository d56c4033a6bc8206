# @package _global_
backbone:
  _target_: ensembles.backbones.resnet.ResNet
  name: resnet110
  widths: [16, 32, 64]
  blocks: 18
  init: he
  shortcut: zeros # or projection
  stem_stride: 1
gate_encoder:
  name: vgg19
# Huang et al. 2017 on Tiny ImageNet, as in SANE's Appendix B: the rate falls tenfold at 50% and 75% of the run.
train:
  epochs: 150
  batch_size: 128
  lr: 0.1
  optimizer: sgd
  weight_decay: 1e-4
  schedule: step
  milestones: [0.5, 0.75]
  decay: 0.1
  select: accuracy
