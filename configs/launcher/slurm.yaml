# @package _global_
# If a job's process is killed, the launching command returns early, and the other jobs go on.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    name: ensembles
    gres: gpu:1 # null on a cluster without GPUs
    cpus_per_task: 4
    mem_gb: 16
    timeout_min: 240
    max_num_timeout: 100 # how often a job that times out is requeued and resumed; Hydra's default is never
    signal_delay_s: 120 # time to write a checkpoint
