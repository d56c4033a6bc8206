# @package _global_
gate_encoder:
  name: resnet18_a1
  image_size: 64
