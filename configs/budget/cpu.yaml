# @package _global_
# Reduced recipes for a laptop: recipe/budget_*/cpu-*.yaml. What has no such file is small enough as published.
budget: cpu
