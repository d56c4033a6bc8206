# @package _global_
defaults:
  - override /backbone: resnet18

dataset:
  _target_: ensembles.data.published.cifar.Cifar100
  name: cifar100
  padding: 4
  flip: true
  mean: null # measured on the training images
  std: null
  per_class: null # [n, m] keeps the n training and m test images of each class that have the smallest SHA-256
  validation_share: 0.05 # of the training images
