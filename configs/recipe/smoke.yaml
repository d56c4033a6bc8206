# What budget=smoke changes beyond budget/smoke.yaml. A case applies to the runs that match all of `where`.

# The smallest pretrained weights, or none.
- where: backbone=efficientnet_b0
  backbone: {imagenet_weights: false}
- where: backbone=timm
  backbone: {pretrained: false}
- where: backbone=tfm_bert,tfm_elmo
  backbone: {encoder: google/bert_uncased_L-2_H-128_A-2}
- where: backbone=tfm_glove
  backbone: {glove: 50}
- where: dataset=cifar10,cifar100,tiny_imagenet
  gate_encoder: {name: resnet18_a1, image_size: 64}

# Methods whose length is not `train.epochs`.
- where: method=hyper_deep
  method: {trials: 2}
- where: method=lightgbm,xgboost
  method: {rounds: 5}
- where: method=tabnet
  method:
    train: {epochs: 2, batch_size: 8}
