# @package hydra.launcher
# Starts all jobs at once on this machine: a way to try a Slurm sweep without Slurm.
timeout_min: 240
