# @package _global_
# Fine-tuning from ImageNet: larger images, its normalisation and the backbone's own rate.
dataset:
  size: 128
  padding: 8
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
train:
  lr: 5e-3
