# @package _global_
# Reduced recipes for a laptop: recipe/cpu.yaml lists them.
budget: cpu
