# @package _global_
# SANE's Appendix D. Member k takes entry k of the list, and all share one recipe.
defaults:
  - /recipe/cifar_200_epochs
  - _self_

backbone:
  _target_: ensembles.backbones.mixed.Mixed
  name: mixed
  members:
    - _target_: ensembles.backbones.vgg.Vgg
      name: vgg19
      stages: [[2, 64], [2, 128], [4, 256], [4, 512], [4, 512]]
    - _target_: ensembles.backbones.resnet.ResNet
      name: resnet18
      widths: [64, 128, 256, 512]
      blocks: 2
      init: pytorch
    - _target_: ensembles.backbones.densenet.DenseNet
      name: densenet40
      layers: 12
      growth: 12
      stem_width: 24
gate_encoder:
  name: vgg19
