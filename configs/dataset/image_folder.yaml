# @package _global_
defaults:
  - override /backbone: resnet20
  - override /loss: full_step

dataset:
  _target_: ensembles.data.own.image_folder.ImageFolder
  name: image_folder
  path: null # a subfolder for each class, or images with a metadata.csv; either may be under train/, val/ and test/; or a hub id
  config: null # a hub data set's configuration, where it has several
  target: label # the labels' column, for a metadata.csv or a hub id
  task: auto # classification or regression; auto means regression if the target is continuous
  long_tail: null # true learns a numeric target on a logarithmic scale; by default its values decide
  valid_path: null # your own splits; without them, the seed draws these shares from `path`
  test_path: null
  test_share: 0.2
  valid_share: 0.125 # of the rest
  group: null # none lets an example's copies be in several splits
  classes: null # keep only these, in this order; `all` accepts labels that look like measurements
  blank_label: null # the class of examples without a label, which are otherwise left out
  missing: [] # further cells that stand for a missing label; with `none`, a code such as -999 is a real value
  merge_spellings: false # true makes one class of the folders Cat and cat
  size: null # the side in pixels; by default the images' own, but at most 32
  padding: 2
  flip: false # true suits photographs, but not writing
  mean: null # measured on the training images
  std: null
gate_encoder:
  name: small_cnn # so that nothing is downloaded
# One short recipe for every backbone.
train:
  epochs: 15
  batch_size: 32
  lr: 0.03
  optimizer: sgd
  weight_decay: 5e-4
  schedule: cosine
  warmup: 0.1
  select: auto
  patience: null
