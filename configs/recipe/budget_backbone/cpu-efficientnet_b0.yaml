# @package _global_
# From scratch, which needs no download and a higher rate than fine-tuning.
backbone:
  imagenet_weights: false
train:
  lr: 0.05
