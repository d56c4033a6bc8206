# @package _global_
defaults:
  - /recipe/transformer
  - _self_

backbone:
  _target_: ensembles.backbones.transformer.Transformer
  name: tfm
