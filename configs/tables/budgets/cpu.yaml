# Sized for a day or two on one core, with subsets of CIFAR and HIGGS. A rule applies to the cells that match all of
# `where`, as earlier rules have left them. ALL=1 trains the `optional` cells too.
about: Reduced recipes for a laptop. Their verdicts are no reproduction of the papers.
networks:
  tfm: small TFM
  tfm_glove: small TFM:GloVe
  tfm_bert: small TFM:BERT-Base
  tfm_elmo: small TFM:BERT-Base
order:
  - singleens_scale_choice
  - sane_reading_choice
  - sane_table2
  - sane_table1
  - sane_table5
  - fine_tuning
  - singleens_table3
  - singleens_table4
  - singleens_figure2
  - singleens_figure3
  - sane_figure2
  - sane_table4
  - sane_figure3
  - sane_figure5
  - sane_appendix_d
  - sane_table6
  - sane_figure4
rules:
  # What is trained.
  - {where: "table=singleens_table1,singleens_table2 method=one_kth_table6", omit: true} # Sized for the paper's networks.
  - {where: method=one_kth_table6, papers_network: true}
  - where: backbone=vgg19,resnet18,resnet20,resnet32,resnet110,efficientnet_b0
    run: backbone=resnet6
    note: >-
      ResNet-6 is our own network of two residual blocks, trained for 30 epochs on a cosine schedule. It is far smaller
      than any of the paper's.
  - where: backbone=mixed
    run: backbone=mixed_small
    note: VGG-5, ResNet-6 and DenseNet-7 are our own networks of under 90,000 weights each, trained as ResNet-6 is.
  - where: backbone=tfm_elmo
    note: The tagger has two layers of width 96. It reads three layers of frozen, cased BERT-Base in place of ELMo's.
  - where: dataset=rotten,rcv1 backbone=tfm_bert
    note: The Transformer has two layers of width 96, and reads frozen BERT-Base in place of BERT-Large.
  - where: dataset=imdb
    note: On IMDB, the Transformer has one layer of width 48, and trains for 3 epochs on each review's first 200 words.
  - where: dataset=conll2003 backbone=tfm_glove
    note: The tagger on GloVe has one layer of width 64, and reads lower-cased words without their characters.
  - where: dataset=rotten backbone=tfm
    note: Rotten's small TFM has one layer of width 48, and learns its own word vectors in 6 epochs.
  - where: table=sane_figure4
    note: Without ALL=1, the average over K takes K=2 to 4 on CIFAR-10, and only K=3 on CIFAR-100.
  - {where: table=sane_reading_choice, run: "dataset.per_class=[150,40]"} # It reads no test rows, so a few will do.
  - where: dataset=higgs
    note: >-
      The committed HIGGS records come from a sample of 35,298 rows that cannot be derived from the full file. With the
      full file, this budget takes up to 100,000 rows for each split, and gives other scores.
  - where: dataset=tiny_imagenet
    note: >-
      The committed Tiny ImageNet records come from a copy with 10 of the 200 classes, so their accuracy is on another scale
      than the published one. With the full set, this budget takes 20,000 images of all classes, and gives other scores.
  - where: backbone=tfm_glove,tfm_elmo
    note: >-
      The committed records read a copy of GloVe with 49,139 of its 400,000 words, and the others get zeros. With the full
      file, this budget trains them anew, and gives other scores.
  - where: dataset=cifar10,cifar100
    note: The CIFAR subsets are derived from any full copy by the hashes of its images, so every copy gives these data.

  # How often. The seeds of the main claims are in pools/.
  - {where: "table=singleens_table3,singleens_table4,singleens_figure2,singleens_figure3", seeds: 3}
  - {where: dataset=rotten backbone=tfm, seeds: 5}

  # What waits for ALL=1.
  - {where: "dataset=blastchar,checkerboard", optional: true} # The paper budget fits a CPU.
  - {where: table=deep_ensembles_table1, optional: true} # So does this one's.
  - {where: dataset=rcv1, optional: true}
  - {where: dataset=imdb backbone=tfm_bert, optional: true}
  - {where: table=sane_readings, optional: true}
  - {where: table=sane_figure4 dataset=cifar100, optional: true}
  - {where: "table=sane_figure4 K=5,6,7,8", optional: true}
  - {where: "dataset=imdb,rotten,rcv1 method=deep_ensemble,one_kth_ensemble", optional_alternative: true} # Half the cost.

  # How long it takes, for the plan and for balancing shards. A test holds these to the committed records' times.
  - {where: "", seconds: 2}
  - {where: dataset=higgs, seconds: 26}
  - {where: "dataset=cifar10,tiny_imagenet", seconds: 75}
  - {where: dataset=cifar100, seconds: 85}
  - {where: dataset=conll2003, seconds: 50}
  - {where: backbone=tfm_elmo, seconds: 120}
  - {where: dataset=rotten, seconds: 24}
  - {where: backbone=tfm_bert, seconds: 80}
  - {where: backbone=hf, seconds: 55}
  - {where: dataset=imdb, seconds: 140}
  - {where: "dataset=imdb,rcv1 backbone=tfm_bert", seconds: 1500}
  - {where: "method=logistic,lightgbm,xgboost", times: 0.15}
  - {where: "method=sane,stacking,moe,dive2", times: 3.4}
  - {where: "method=deep_ensemble,wide_single", times: 3}
  - {where: "method=deep_ensemble dataset=imdb,rotten,rcv1,conll2003,conll2000", times: 3} # Nine members, not three.
  - {where: backbone=hf method=deep_ensemble, times: 0.33} # Three after all.
  - {where: method=one_kth_ensemble, times: 6}
  - {where: method=meal, times: 4.75}
  - {where: method=hyper_deep, times: 12}
  - {where: method=sane K=2, times: 0.7}
  - {where: "method=sane K=4,5", times: 1.3}
  - {where: "method=sane K=6,7,8", times: 2.3}
