# Sized for about 12 hours on two cores, with subsets of CIFAR and HIGGS. A rule applies to the cells that match all of
# `where`, as earlier rules have left them. ALL=1 trains the `optional` cells too.
about: Reduced recipes for a laptop. Their verdicts are no reproduction of the papers.
unmeasured: has not been trained yet
rules:
  - {where: "dataset=blastchar,checkerboard", optional: true} # The paper budget fits a CPU.
  - {where: "dataset=tiny_imagenet,rcv1", optional: true}
  - {where: dataset=imdb backbone=tfm_bert, optional: true}
  - {where: dataset=imdb, seeds: 1}
  - {where: "dataset=imdb,rotten,rcv1", optional_alternative: true} # Bootstrap sampling would double the ensembles' cost.
  - {where: backbone=mixed, optional: true}
  - {where: method=hyper_deep, optional: true}
  - {where: "dataset=cifar10,cifar100 K=*", optional: true}
  - {where: "dataset=cifar100 method=moe,fge,snapshot,swa,meal,diversified,dive2", optional: true}
  - {where: "dataset=cifar10 method=moe,fge,swa,meal,diversified,dive2", seeds: 1}
  - where: dataset=cifar10,cifar100 method=snapshot,dive2
    note: >-
      Eight epochs are too few for snapshots and for DivE²'s curriculum, so a lead over these methods says little.
      docs/surprises.md has the evidence.
  - where: method=one_kth_ensemble
    note: >-
      1/K Ens has more trainable weights than the single model, because each member keeps its own word table or its own
      layers that read BERT, and these are most of so small a network.
  - where: backbone=vgg19,resnet18,resnet32
    run: backbone=resnet20
    note: ResNet-20 stands in for VGG-19, ResNet-18 and ResNet-32, so one run can fill several cells.
