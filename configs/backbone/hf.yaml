# @package _global_
defaults:
  - /recipe/fine_tuning
  - _self_

backbone:
  _target_: ensembles.backbones.hugging_face.HuggingFace
  name: hf
  model: null # a hub id, such as FacebookAI/roberta-base, or a folder
  max_pieces: 256 # longer texts are cut, and longer tagged sentences are read in windows
