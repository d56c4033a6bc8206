# @package _global_
# The recipe of ResNet-6, and of every network on the image subsets at budget=cpu.
gate_encoder:
  name: resnet18_a1
  image_size: 64
train:
  epochs: 30
  batch_size: 64
  schedule: cosine
  warmup: 0.05
  select: last # The rate ends at zero, and a few hundred validation images cannot tell the last epochs apart.
