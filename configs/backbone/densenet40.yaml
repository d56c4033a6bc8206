# @package _global_
defaults:
  - /recipe/cifar_200_epochs
  - _self_

backbone:
  _target_: ensembles.backbones.densenet.DenseNet
  name: densenet40
  layers: 12 # in each of three blocks
  growth: 12
  stem_width: 24
gate_encoder:
  name: vgg19
