# @package _global_
backbone:
  _target_: ensembles.backbones.timm_model.Timm
  name: timm
  model: null # any name that timm lists, such as resnet18 or convnext_tiny.fb_in1k
  pretrained: true # false trains from scratch
  image_size: null # the model's own if it is pretrained or has a fixed size, and otherwise the data's
gate_encoder:
  name: small_cnn # so that nothing more is downloaded
# A recipe for fine-tuning. From scratch, raise the epochs and the rate.
train:
  epochs: 10
  batch_size: 32
  lr: 3e-4
  optimizer: adamw
  weight_decay: 0.05
  schedule: cosine
  warmup: 0.1
  select: nll
