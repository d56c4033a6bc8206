# @package _global_
# Arik and Pfister's TabNet-M, whose accuracy SANE quotes.
method:
  decision_width: 96
  attention_width: 32
  steps: 8
  relaxation: 2.0
  sparsity: 1e-6
  ghost_batch_size: 256
  norm_momentum: 0.1
  train:
    epochs: 330 # 370,000 steps on the full file
    batch_size: 8192
    lr: 0.025
    schedule: exponential
    decay: 0.9
    decay_steps: 10000
    clip: null
    patience: null
