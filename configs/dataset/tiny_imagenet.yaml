# @package _global_
defaults:
  - override /backbone: resnet110

dataset:
  _target_: ensembles.data.published.tiny_imagenet.TinyImageNet
  name: tiny_imagenet
  padding: 8
  flip: true
  colour_jitter: 0.1
  mean: null # measured on the training images
  std: null
