# @package _global_
defaults:
  - /recipe/transformer
  - _self_

backbone:
  _target_: ensembles.backbones.transformer_glove.TransformerGlove
  name: tfm_glove
  glove: 200
