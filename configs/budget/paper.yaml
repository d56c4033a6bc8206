# @package _global_
# The published recipe, as the backbone and the data set give it.
budget: paper
