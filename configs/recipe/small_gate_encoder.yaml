# @package _global_
gate_encoder:
  name: resnet18
  image_size: 64
