# @package _global_
# SingleEns's Table 5, on the layout of Zhu et al. (2020).
defaults:
  - /recipe/transformer
  - _self_

backbone:
  _target_: ensembles.backbones.transformer_bert.TransformerBert
  name: tfm_bert
  encoder: google-bert/bert-large-uncased # any Hugging Face encoder of BERT's kind
  encoder_width: null # its hidden size, unless it is a standard BERT
  max_pieces: 512
  drop_net: 0.5
  width: 768
  feed_forward: 3072
  residual_dropout: 0.5
  attention_dropout: 0.0
train:
  batch_size: 128
