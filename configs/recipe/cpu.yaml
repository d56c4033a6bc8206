# What budget=cpu changes in the published recipes. What has no case here is small enough as published.
# A case applies to the runs that match all of `where`. Later cases win.

# Texts and tags.
- where: backbone=tfm,tfm_glove,tfm_bert,tfm_elmo
  backbone: {width: 96, depth: 2, heads: 4, feed_forward: 192, residual_dropout: 0.1, attention_dropout: 0.0}
  train: {epochs: 15, lr: 1e-3, schedule: cosine, warmup: 0.05}
- where: backbone=tfm_glove
  backbone: {glove: 50, width: 64, depth: 1, feed_forward: 128}
  train: {epochs: 10, batch_size: 64, lr: 8e-3}
- where: backbone=tfm_bert
  backbone: {encoder: google-bert/bert-base-uncased}
  train: {epochs: 5, batch_size: 64}
- where: backbone=tfm_elmo
  backbone: {encoder: google-bert/bert-base-cased, character_filters: 32, embedding_dropout: 0.2, feed_forward_dropout: 0.0}
  train: {epochs: 6, lr: 2e-3}
- where: method=single_ens backbone=tfm_elmo # This scale and the next validated best in singleens_scale_choice.
  method: {scale: 5.0}
- where: method=single_ens backbone=tfm_bert dataset=rotten
  method: {scale: 30.0}
- where: dataset=imdb # A review is ten times as long as a sentence, so the network is smaller still.
  dataset: {max_words: 200}
  backbone: {width: 48, depth: 1, feed_forward: 96}
  train: {epochs: 3, lr: 3e-3}

# On the user's own texts and tags, the plain Transformer stays as published.yaml has it, which is smaller already.
- where: dataset=text,conll backbone=tfm
  backbone: {width: 64, depth: 1, feed_forward: 128, residual_dropout: 0.2}
  train: {epochs: 30, lr: 2e-3, schedule: constant, warmup: 0.0}
- where: dataset=conll backbone=tfm
  train: {lr: 5e-3}
- where: method=fge,snapshot,swa dataset=text,conll backbone=tfm
  train: {epochs: auto}

# SingleEns's Table 6 keeps its sizes, and only its schedule is reduced.
- where: method=one_kth_table6 backbone=tfm,tfm_glove
  backbone: {width: 50, depth: 3, heads: 10, feed_forward: 128}
- where: method=one_kth_table6 backbone=tfm_bert
  backbone: {width: 64, depth: 3, heads: 8, feed_forward: 128}
- where: method=one_kth_table6 backbone=tfm_elmo
  backbone: {encoder: elmo_256, character_filters: 64, width: 128, depth: 4, heads: 8, feed_forward: 128}

# Images.
- where: backbone=efficientnet_b0 # From scratch, which needs no download and a higher rate than fine-tuning.
  backbone: {imagenet_weights: false}
  train: {lr: 0.05}
- where: dataset=cifar10,cifar100,tiny_imagenet
  defaults: [/recipe/cpu_images, _self_]
- where: dataset=cifar10
  dataset: {per_class: [1200, 400]}
- where: dataset=cifar100
  dataset: {per_class: [150, 100]}
- where: dataset=tiny_imagenet
  dataset: {limit: 20000}

# Tables.
- where: dataset=higgs # The same network on fewer rows. Baldi's schedule is made for 200 epochs of 10 million.
  dataset: {limit: 100000}
  train: {epochs: 10, batch_size: 256, lr: 1e-3, optimizer: adam, schedule: cosine, warmup: 0.05, patience: null, min_epochs: 0}
- where: method=tabnet dataset=higgs
  method:
    decision_width: 16
    attention_width: 16
    steps: 3
    relaxation: 1.3
    train: {epochs: 30, batch_size: 1024, lr: 0.02, schedule: cosine}
- where: method=lightgbm,xgboost
  method: {patience: 50}
- where: method=tabm backbone=mlp
  K: 16
  backbone: {depth: 2, width: 128}
  train: {lr: 2e-3, optimizer: adamw}

# Methods that train or predict many times.
- where: method=hyper_deep
  method: {trials: 6}
- where: method=mc_dropout
  K: 10
