# @package _global_
# One short recipe serves all backbones. VGG-19 and EfficientNet-B0 need more epochs.
defaults:
  - override /backbone: resnet18

dataset:
  _target_: ensembles.data.published.digits.Digits
  name: digits
  padding: 0
  flip: false
gate_encoder:
  name: small_cnn # so that nothing is downloaded
# No paper uses these digits, so one short recipe serves every backbone.
train:
  epochs: 4
  batch_size: 64
  lr: 0.05
  optimizer: sgd
  weight_decay: 5e-4
  schedule: cosine
  warmup: 0.1
  select: accuracy
  patience: null
