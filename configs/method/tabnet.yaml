# pytorch-tabnet's defaults. recipe/published.yaml has the settings for HIGGS.
_target_: ensembles.methods.tabnet.Tabnet
name: tabnet
decision_width: 8 # N_d
attention_width: 8 # N_a
steps: 3
relaxation: 1.3 # gamma
sparsity: 1e-3 # lambda
ghost_batch_size: 128
norm_momentum: 0.02 # in PyTorch's sense: the weight of the new batch
train:
  epochs: 100
  batch_size: 1024
  lr: 0.02
  optimizer: adam
  schedule: constant
  clip: 1.0
  select: nll
  patience: 10
