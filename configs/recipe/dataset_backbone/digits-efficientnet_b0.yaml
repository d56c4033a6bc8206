# @package _global_
backbone:
  imagenet_weights: false # so that nothing is downloaded
  image_size: 32 # the network divides the side by 32
