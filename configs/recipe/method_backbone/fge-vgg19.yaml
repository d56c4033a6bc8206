# @package _global_
# Garipov et al.'s cycle for VGG: 0.01 to 0.0005 at a rate of 0.1.
method:
  cycle_epochs: 2
  high: 0.1
