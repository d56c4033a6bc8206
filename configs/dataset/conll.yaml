# @package _global_
defaults:
  - /recipe/tagging
  - _self_
  - override /backbone: tfm

dataset:
  _target_: ensembles.data.own.conll.OwnConll
  name: conll
  path: null # a word and its tag on each line and an empty line between sentences, or a hub id
  config: null # a hub data set's configuration, where it has several
  words: null # the words' column, by default the first, or the second after the words' numbers
  target: null # the tags' column, by default the last, or CoNLL-U's parts of speech
  tags: [] # the names of tags that the file has as the numbers 0, 1, 2 and so on
  valid_path: null # your own splits; without them, the seed draws these shares from `path`
  test_path: null
  test_share: 0.2
  valid_share: 0.125 # of the rest
  group: null # none lets an example's copies be in several splits
  vocabulary_size: 30000
  # Worked out from the file, unless they are set:
  scheme: null # iob2, iob1, ioe2, io, bioes, bilou, bmes, or plain for tags that mark no spans
  encoding: null
K: 3
