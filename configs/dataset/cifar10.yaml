# @package _global_
defaults:
  - override /backbone: resnet18

dataset:
  _target_: ensembles.data.cifar.Cifar10
  name: cifar10
  padding: 4
  flip: true
  mean: null # measured on the training images
  std: null
