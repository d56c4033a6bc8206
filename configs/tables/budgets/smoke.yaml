about: A few steps on generated stand-in data, to prove that every cell runs. The scores mean nothing.
keep_runs: false # Their networks have the full size, and would take tens of gigabytes.
rules:
  - {where: "", run: dataset.stand_in=true, seeds: 1, most_trials: 2, note: "The data are a generated stand-in."}
  - where: dataset=cifar10,cifar100,tiny_imagenet,imdb,rotten,rcv1,conll2003,conll2000
    run: dataset.limit=4 train.epochs=1 train.batch_size=2
  - {where: "dataset=cifar10,cifar100,tiny_imagenet", run: train.lr=0.001} # Batches of two diverge at the recipes' rates.
  - {where: "dataset=cifar10,cifar100,tiny_imagenet method=snapshot", run: train.epochs=4}
  - {where: "dataset=cifar10,cifar100,tiny_imagenet method=fge", run: train.epochs=8}
  - {where: backbone=mixed, run: dataset.limit=16 train.batch_size=8}
  - {where: dataset=checkerboard, run: train.epochs=2}
  - where: backbone=vgg19 K=*
    run: backbone.stages=[[2,8],[2,8],[4,16],[4,16],[4,16]]
    note: VGG-19 is narrowed for every K but 3.
  - where: backbone=tfm_bert method=deep_ensemble
    run: backbone.depth=1
    note: NormalEns has one layer over BERT.
