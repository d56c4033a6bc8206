about: The published recipes.
unmeasured: has not been trained at the published scale
networks:
  vgg19: VGG-19
  resnet6: ResNet-6
  resnet18: ResNet-18
  resnet20: ResNet-20
  resnet32: ResNet-32
  resnet110: ResNet-110
  efficientnet_b0: EfficientNet-B0
  mixed: VGG-19, ResNet-18 and DenseNet-40
  mixed_small: VGG-5, ResNet-6 and DenseNet-7
  tfm_glove: "TFM:GloVe"
  tfm_bert: "TFM:BERT"
  tfm_elmo: "TFM:ELMo"
datasets:
  higgs: HIGGS
  blastchar: Blastchar
  checkerboard: Checkerboard
  cifar10: CIFAR-10
  cifar100: CIFAR-100
  tiny_imagenet: Tiny ImageNet
  imdb: IMDB
  rotten: Rotten
  rcv1: RCV1
  conll2003: CoNLL-2003
  conll2000: CoNLL-2000
rules:
  - {where: dataset=protein, seeds: 5} # As published.
  - {where: dataset=conll2003 backbone=tfm_glove, omit: true} # The two small recipes are the cpu budget's own.
  - {where: dataset=rotten backbone=tfm, omit: true}
  - {where: table=fine_tuning, omit: true} # It is no paper's, and the cpu budget trains all of it.
  # SingleEns's authors chose the scale 1 for their networks, and SANE's best reading is the one that budget=cpu chose.
  - {where: "table=sane_reading_choice,singleens_scale_choice", omit: true}
  # A trial of stacking's gate trains its members again, and so costs more than twice what one of SANE's does.
  - {where: dataset=blastchar method=stacking, most_gate_trials: 5}
