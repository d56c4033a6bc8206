# @package _global_
# In ELMo's place, a Hugging Face encoder gives three evenly spaced layers, averaged over each word's pieces.
# SingleEns's Table 5, on the inputs of Peters et al. (2018). The data set brings the recipe for tagging.
defaults:
  - /recipe/transformer
  - _self_

backbone:
  _target_: ensembles.backbones.transformer_elmo.TransformerElmo
  name: tfm_elmo
  encoder: elmo_1024 # or elmo_256, or a Hugging Face encoder of BERT's kind
  encoder_width: null # its output size, unless it is one of those two or a standard BERT
  glove: 50
  character_filters: 128
  width: 256
  feed_forward: 1024
  embedding_dropout: 0.5
  feed_forward_dropout: 0.1
