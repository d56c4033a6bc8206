# Sized for about 24 hours on one core, with subsets of CIFAR and HIGGS. A rule applies to the cells that match all of
# `where`, as earlier rules have left them. ALL=1 trains the `optional` cells too.
about: Reduced recipes for a laptop. Their verdicts are no reproduction of the papers.
networks:
  tfm: small Transformer
  tfm_glove: small Transformer on GloVe
  tfm_bert: small Transformer on BERT-Base
  tfm_elmo: small tagger
rules:
  # What is trained.
  - {where: "table=singleens_table1,singleens_table2 method=one_kth_table6", omit: true} # Sized for the paper's networks.
  - where: backbone=vgg19,resnet18,resnet20,resnet32,resnet110,efficientnet_b0
    run: backbone=resnet6
    note: >-
      ResNet-6 is our own network of two residual blocks, trained for 30 epochs on a cosine schedule. It is far smaller
      than any of the paper's, so a published value beside it names its own network.
  - where: backbone=mixed
    run: backbone=mixed_small
    note: >-
      VGG-5, ResNet-6 and DenseNet-7 are our own networks of under 90,000 weights each, trained for 30 epochs on a cosine
      schedule. The single model of the positive control is the VGG.
  - where: backbone=tfm_elmo method=single,deep_ensemble,single_ens,one_kth_ensemble
    run: backbone=tfm_glove
    note: The tagger reads frozen GloVe vectors of lower-cased words, and neither ELMo nor characters.
  - where: dataset=rotten # On frozen BERT, not even a deep ensemble gains.
    run: backbone=tfm backbone.width=48 backbone.depth=1 backbone.feed_forward=96 train.epochs=6 train.lr=3e-3
    note: Rotten's Transformer has one layer of width 48, and learns its own word vectors in 6 epochs.
  # Rotten's seeds redraw the split, so no seed's validation rows lie outside the others' test rows. Each chooses alone.
  - where: dataset=rotten method=single_ens
    choose: [method.scale=1, method.scale=3, method.scale=5, method.scale=10, method.scale=30, method.scale=50, method.scale=100]
    note: On Rotten, each seed chooses the vectors' scale from the paper's list, on its own validation rows.
  - where: dataset=higgs
    note: >-
      The committed HIGGS records come from a sample of 35,298 rows that cannot be derived from the full file. With the
      full file, this budget takes up to 100,000 rows for each split, and gives other scores.
  - where: dataset=tiny_imagenet
    note: >-
      The committed Tiny ImageNet records come from a copy with 10 of the 200 classes, so their accuracy is on another scale
      than the published one. With the full set, this budget takes 20,000 images of all classes, and gives other scores.
  - where: dataset=cifar10,cifar100
    note: The CIFAR subsets are derived from any full copy by the hashes of its images, so every copy gives these data.

  # How often.
  - {where: "dataset=cifar10,cifar100,higgs,conll2003,rotten", seeds: 3}
  - where: >-
      table=sane_table1,sane_table2,sane_table5,sane_figure3,sane_readings,singleens_table1,singleens_table2
      method=single,deep_ensemble,sane,stacking,wide_single,single_ens,one_kth_ensemble
      dataset=cifar10,cifar100,higgs,conll2003,rotten
    seeds: 5
  - {where: dataset=conll2000, seeds: 3}
  - {where: dataset=imdb, seeds: 1}

  # What waits for ALL=1.
  - {where: "dataset=blastchar,checkerboard", optional: true} # The paper budget fits a CPU.
  - {where: table=deep_ensembles_table1, optional: true} # So does this one's.
  - {where: dataset=rcv1, optional: true}
  - {where: dataset=imdb backbone=tfm_bert, optional: true}
  - {where: table=sane_table6, optional: true}
  - {where: "dataset=cifar10,cifar100 K=*", optional: true}
  - {where: "dataset=imdb,rotten,rcv1 method=deep_ensemble,one_kth_ensemble", optional_alternative: true} # Half the cost.
