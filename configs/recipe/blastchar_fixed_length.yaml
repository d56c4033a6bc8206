# @package _global_
# For methods whose schedule spans the whole run, and which therefore cannot stop early. Over 200 epochs they overfit.
train:
  epochs: 20
