# @package _global_
defaults:
  - /recipe/cifar_300_epochs
  - _self_

backbone:
  _target_: ensembles.backbones.resnet.ResNet
  name: resnet20
  widths: [16, 32, 64]
  blocks: 3
  init: he
gate_encoder:
  name: vgg19
