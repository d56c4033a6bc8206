# @package _global_
# Set ENSEMBLES_CACHE before `ray start`, since workers do not inherit your shell's variables. Even with its usage
# statistics off, Ray reports that they are off, unless RAY_USAGE_STATS_REPORT_URL points elsewhere.
defaults:
  - override /hydra/launcher: ray

hydra:
  mode: MULTIRUN
  launcher:
    ray:
      init:
        address: auto # the cluster that `ray start` joined
        object_store_memory: null # the cluster has its own; Hydra would set one, which Ray refuses
      remote:
        num_cpus: 4
        num_gpus: 1 # 0.5 puts two jobs on a GPU, and 0 suits a cluster without any
        max_retries: 100 # how often a job whose worker or node died is started again, to resume
