# @package _global_
defaults:
  - override /backbone: resnet18

dataset:
  _target_: ensembles.data.cifar.Cifar100
  name: cifar100
  padding: 4
  flip: true
  mean: null # measured on the training images
  std: null
