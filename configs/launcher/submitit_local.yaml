# @package _global_
# Starts all jobs at once on this machine: a way to try a Slurm sweep without Slurm.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  mode: MULTIRUN
  launcher:
    timeout_min: 240
