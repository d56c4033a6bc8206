# @package _global_
backbone:
  _target_: ensembles.backbones.efficientnet.EfficientNet
  name: efficientnet_b0
  imagenet_weights: true # false trains from scratch
  image_size: null # the data set's own; Luo et al. resize to 224
gate_encoder:
  name: efficientnet_b0
# Luo et al. 2019 on Tiny ImageNet, as in SANE's Appendix B: the rate falls tenfold at epochs 10 and 20.
train:
  epochs: 30
  batch_size: 64
  lr: 5e-3
  optimizer: sgd
  nesterov: false
  weight_decay: 1e-4
  schedule: step
  milestones: [0.333333333, 0.666666667]
  decay: 0.1
  select: accuracy
