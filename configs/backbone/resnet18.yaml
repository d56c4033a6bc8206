# @package _global_
defaults:
  - /recipe/cifar_200_epochs
  - _self_

backbone:
  _target_: ensembles.backbones.resnet.ResNet
  name: resnet18
  widths: [64, 128, 256, 512]
  blocks: 2
  init: pytorch
gate_encoder:
  name: resnet18
