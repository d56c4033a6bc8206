# @package _global_
# Our own small network, which converges on one core in minutes. It stands in for the papers' at budget=cpu.
defaults:
  - /recipe/cpu_images
  - _self_

backbone:
  _target_: ensembles.backbones.resnet.ResNet
  name: resnet6
  stem_width: 16
  stem_stride: 2
  widths: [32, 64]
  blocks: 1
  init: he
train:
  lr: 0.1
  optimizer: sgd
  weight_decay: 5e-4
