# Later entries of this list win over earlier ones, and the command line wins over all.
defaults:
  - _self_
  - backbone: resnet18 # with its published recipe
  - loss: full # SANE's; the user's own data sets choose full_step
  - dataset: digits # with its default backbone, and what it changes in any backbone's recipe
  - method: sane
  - recipe/published: paper+${dataset}+${backbone}+${method} # the matching cases of recipe/published.yaml
  - budget: paper
  - recipe/budget: ${budget}+${dataset}+${backbone}+${method} # and those of recipe/cpu.yaml or recipe/smoke.yaml
  - launcher: null # joblib, slurm, submitit_local or ray
  - override hydra/help: ensembles
  - override hydra/job_logging: disabled
  - override hydra/hydra_logging: disabled

K: 3 # members; data sets and methods set the paper's value
seed: 0
tuned_seed: null # set by `ensembles tune` where settings hold for one seed's split only

train:
  # Under auto, a method that cannot stop early first trains the single model, which counts towards its cost, and then
  # runs 1.5 times as long as that model's best epoch (dive2: twice).
  epochs: ???
  most_epochs: 200 # under auto
  batch_size: ??? # auto grows from 32 to 512 with the number of training rows
  lr: ???
  optimizer: ??? # sgd, adam or adamw
  momentum: 0.9 # sgd only
  final_momentum: null # sgd only: the momentum moves linearly to this value
  momentum_epochs: 1 # over this many epochs
  nesterov: true # sgd only
  weight_decay: 0.0
  schedule: constant # constant, step, cosine, linear or exponential
  milestones: [] # step: the shares of the run at which the rate is multiplied by `decay`
  decay: 0.1
  decay_steps: 1 # exponential: the rate falls smoothly, by the factor `decay` in this many steps
  min_lr: 0.0 # exponential: but not below this
  warmup: 0.0 # the share of the run over which the rate rises linearly
  clip: null # the largest gradient norm, per member
  averaging: 0.0 # validate and keep a running average of the weights, over about this share of the steps so far
  label_smoothing: 0.0
  squared_error: false # regression: members predict a mean alone, and not a mean and a variance
  class_weight: none # balanced: every class counts alike in the loss, however rare it is
  # Keep the `last` epoch, or the best on validation rows: by nll, accuracy, f1, balanced_accuracy, auc or pr_auc,
  # and in regression by rmse, nll, mae or crps. `auto` is nll, and in regression rmse.
  select: ???
  threshold: null # f1 or balanced_accuracy: choose the threshold for it on validation rows; by default, as `select`
  patience: null # stop after this many epochs without a better score
  min_gain: 0.0 # where better means by this share of the best score so far
  min_epochs: 0 # never stop before this epoch

# What a gate sees its input through. Trained with the gate: backbone, small_cnn.
# Frozen ImageNet networks: resnet18, vgg19, efficientnet_b0 (torchvision's weights) and resnet18_a1 (timm's).
# <data_dir>/pretrained/ may hold them under torchvision's file names, and as resnet18_a1.safetensors.
gate_encoder:
  name: backbone
  image_size: 224 # frozen networks only

dataset:
  limit: null # at most this many examples per split
  stand_in: false # small generated data of the same shape, with tiny random encoders

data_dir: ${oc.env:ENSEMBLES_DATA,data}
runs_dir: runs
refit: false # train on the test rows too, which leaves the run without test scores
force: false # train a finished run anew
device: auto # auto, cpu, cuda, cuda:N or mps
precision: auto # float32 or bfloat16; auto trains CNNs and Transformers in bfloat16 on GPUs that have it
compile: auto # true or false; auto compiles where the run or the sweep is long enough to repay it
plain: false # deterministic float32 with no fast path; it keeps checkpoints of its own
threads: null # CPU threads per job; by default all cores, divided among parallel jobs
jobs_per_gpu: 1 # under the joblib launcher
checkpoint_seconds: 300

wandb:
  mode: disabled # disabled, offline or online
  project: ensembles
  entity: null

hydra:
  job:
    name: ensembles
  run:
    dir: .
  output_subdir: null
  sweep:
    dir: ${runs_dir}/.sweeps/${now:%Y%m%d-%H%M%S-%f}
    subdir: ${hydra.job.num}
  callbacks:
    remember_sweep:
      _target_: ensembles.config.application.RememberSweep
