# @package _global_
defaults:
  - override /backbone: tfm_glove

dataset:
  _target_: ensembles.data.published.imdb.Imdb
  name: imdb
  vocabulary_size: 30000
  max_words: 400
K: 9
