# @package _global_
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: -1 # one job per place on a GPU (see jobs_per_gpu) or, without GPUs, one per core
