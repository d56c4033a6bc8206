# @package _global_
# Luo et al. 2019 only flip, and normalise as for ImageNet.
dataset:
  padding: 0
  colour_jitter: 0.0
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
