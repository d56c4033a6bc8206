# What a pair of choices changes in the recipe that the backbone, the data set and the method bring.
# A case applies to the runs that match all of `where`. Later cases win.

# A data set with a backbone.
- where: dataset=checkerboard backbone=mlp # SANE's section 2.2.
  backbone: {depth: 1, width: 20, block: relu}
- where: dataset=higgs backbone=mlp # SANE's A.1.1.
  backbone: {depth: 5, width: 300}
- where: dataset=concrete,energy,kin8nm,power,protein,wine,yacht backbone=mlp # Lakshminarayanan et al. 2017.
  backbone: {depth: 1, width: 50, block: relu}
- where: dataset=protein backbone=mlp
  backbone: {width: 100}
- where: dataset=digits backbone=mlp
  backbone: {width: 64}
  train: {epochs: 20}
- where: dataset=digits backbone=efficientnet_b0 # Nothing is downloaded, and the network divides the side by 32.
  backbone: {imagenet_weights: false, image_size: 32}
- where: dataset=image_folder backbone=efficientnet_b0 # Fine-tuning from ImageNet, with its normalisation.
  dataset: {size: 128, padding: 8, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  train: {lr: 5e-3}
- where: dataset=tiny_imagenet backbone=efficientnet_b0 # Luo et al. 2019 only flip, and normalise as for ImageNet.
  dataset: {padding: 0, colour_jitter: 0.0, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- where: dataset=tiny_imagenet backbone=resnet110 # Huang et al. 2017 halve the 64 pixels in the first layer.
  backbone: {stem_stride: 2}
- where: dataset=toy_text,toy_tags backbone=tfm
  backbone: {width: 32, depth: 1, heads: 4, feed_forward: 64}
- where: dataset=digits,image_folder backbone=timm,module # Their SGD is made for our own networks.
  train: {lr: 1e-3, optimizer: adamw, weight_decay: 0.01}
- where: dataset=image_folder backbone=timm # Fine-tuning, at the size of most pretrained models.
  dataset: {size: 224, padding: 14}
  train: {epochs: 10, lr: 3e-4, weight_decay: 0.05}
- where: dataset=toy_text,toy_tags,conll,conll2000,conll2003 backbone=hf # Their recipes are for training from scratch.
  defaults: [/recipe/fine_tuning, _self_]
- where: dataset=toy_tags,conll,conll2000,conll2003 backbone=hf
  train: {select: f1}

# The user's own tables, texts and tags. These recipes suit a laptop, and cpu.yaml must not enlarge them.
- where: dataset=csv
  train: {batch_size: auto, averaging: 0.2, select: auto}
- where: dataset=csv backbone=mlp
  backbone: {width: 64, embedding: 8, most_embedded: 1024}
- where: dataset=text,conll backbone=tfm # A Transformer that a laptop trains from scratch in minutes.
  backbone: {width: 64, depth: 1, heads: 4, feed_forward: 128, residual_dropout: 0.2, attention_dropout: 0.0}
  train: {epochs: 30, batch_size: 32, lr: 2e-3, label_smoothing: 0.0, patience: 4}
- where: dataset=conll backbone=tfm
  train: {lr: 5e-3, patience: 6}
- where: dataset=text,conll backbone=tfm_glove,tfm_bert,tfm_elmo # The networks and schedules of budget=cpu.
  backbone: {width: 96, depth: 2, heads: 4, feed_forward: 192, residual_dropout: 0.1, attention_dropout: 0.0}
  train: {lr: 1e-3, schedule: cosine, warmup: 0.05}
- where: dataset=text,conll backbone=tfm_glove
  backbone: {width: 64, depth: 1, feed_forward: 128}
  train: {epochs: 10, batch_size: 64, lr: 8e-3}
- where: dataset=text backbone=tfm_bert
  backbone: {encoder: google-bert/bert-base-uncased}
  train: {epochs: 5, batch_size: 64}
- where: dataset=conll backbone=tfm_elmo
  backbone: {character_filters: 32, embedding_dropout: 0.2, feed_forward_dropout: 0.0}
  train: {epochs: 6, lr: 2e-3}

# A method with a backbone.
- where: method=fge backbone=vgg19 # Garipov et al.'s cycle for VGG: 0.01 to 0.0005 at a rate of 0.1.
  method: {cycle_epochs: 2, high: 0.1}
- where: method=sane,stacking backbone=tfm,tfm_glove,tfm_bert,hf # The gate's own Transformer needs the members' rate.
  method: {gate_lr: "${train.lr}"}
- where: method=single_ens backbone=hf # In so short a run, bootstrap samples validated worse on Rotten.
  method: {sampling: normal}
- where: method=swa backbone=hf # The last two of three epochs. The usual share would average one.
  method: {start: 0.3}
- where: method=tabm backbone=mlp # Its authors' defaults. The batch size and the length stay the data set's.
  backbone: {depth: 3, width: 512, block: relu}
  train: {lr: 2e-3, optimizer: adamw, weight_decay: 3e-4, clip: 1.0}

# SingleEns's Table 6, which is sized for K=9.
- where: method=one_kth_table6 backbone=tfm,tfm_glove
  backbone: {width: 50, depth: 3, heads: 10, feed_forward: 128}
- where: method=one_kth_table6 backbone=tfm_glove
  backbone: {glove: 50}
- where: method=one_kth_table6 backbone=tfm_bert
  backbone: {encoder: google-bert/bert-base-uncased, width: 64, depth: 3, heads: 8, feed_forward: 128}
- where: method=one_kth_table6 backbone=tfm_elmo # 64 filters, ELMo's 256 and GloVe's 50 make the table's 370.
  backbone: {encoder: elmo_256, character_filters: 64, width: 128, depth: 4, heads: 8, feed_forward: 128}

# A method with a data set.
- where: method=dive2,fge,snapshot,swa dataset=blastchar # They cannot stop early, and overfit over 200 epochs.
  train: {epochs: 20}
- where: method=dive2,fge,snapshot,swa dataset=csv # Their length follows from the single model's best epoch.
  train: {epochs: auto}
- where: method=fge,snapshot,swa dataset=text,conll backbone=tfm
  train: {epochs: auto, most_epochs: 30}
- where: method=tabm dataset=csv backbone=mlp # As its authors recommend it.
  method: {variant: mini}
  backbone: {depth: 2, embedding: 16, most_embedded: 2048}
  train: {averaging: 0.0}
- where: method=hyper_deep dataset=csv,image_folder # Its authors' 100 trials would take a laptop hours.
  method: {trials: 6}
- where: method=single_ens dataset=conll,conll2000,conll2003,toy_tags
  method: {sampling: normal}
- where: method=hyper_deep dataset=cifar100
  method: {most_smoothing: 2e-5}
- where: method=lightgbm,xgboost dataset=higgs # Guolin Ke's boosting_tree_benchmarks, on the full file.
  method:
    rounds: 500
    patience: null
    lr: 0.1
    leaves: 255
    row_share: 1.0
    column_share: 1.0
    l2: 0.0
    bins: 255
    min_hessian: 100.0
    min_hessian_rows: 9187500 # the full training split
- where: method=lightgbm dataset=higgs
  method: {min_leaf_rows: 1}
- where: method=xgboost dataset=higgs
  method: {depth: 0}
- where: method=tabm dataset=higgs # Its authors' batch size and stopping rule, in place of Baldi's schedule for SGD.
  train: {batch_size: 512, schedule: constant, patience: 16, min_gain: 0.0, min_epochs: 0}
- where: method=tabnet dataset=higgs # Arik and Pfister's TabNet-M, whose accuracy SANE quotes.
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
