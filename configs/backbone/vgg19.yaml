# @package _global_
defaults:
  - /recipe/cifar_200_epochs
  - _self_

backbone:
  _target_: ensembles.backbones.vgg.Vgg
  name: vgg19
  stages: [[2, 64], [2, 128], [4, 256], [4, 512], [4, 512]] # convolutions and their width
gate_encoder:
  name: vgg19
