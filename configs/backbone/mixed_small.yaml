# @package _global_
# Our own small VGG, ResNet and DenseNet, which stand in for those of `mixed` at budget=cpu.
defaults:
  - /recipe/cpu_images
  - _self_

backbone:
  _target_: ensembles.backbones.mixed.Mixed
  name: mixed_small
  members:
    - _target_: ensembles.backbones.vgg.Vgg
      name: vgg5
      stages: [[1, 8], [1, 32], [1, 64], [1, 96]]
    - _target_: ensembles.backbones.resnet.ResNet
      name: resnet6
      stem_width: 16
      stem_stride: 2
      widths: [32, 64]
      blocks: 1
      init: he
    - _target_: ensembles.backbones.densenet.DenseNet
      name: densenet7
      layers: 1
      growth: 32
      stem_width: 16
      stem_stride: 2
train:
  lr: 0.1
  optimizer: sgd
  weight_decay: 5e-4
