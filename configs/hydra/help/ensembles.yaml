defaults:
  - default

app_name: ensembles
template: |
  Train one run, or a sweep with -m. `ensembles train` takes the same arguments.

    python train.py method=sane backbone=resnet18
    python train.py method=sane backbone=resnet18 dataset=cifar100
    python train.py -m method=sane,deep_ensemble dataset=blastchar K=2,3 seed=0,1,2

  == Choices (group=name) ==
  ${ensembles.choices:method,backbone,dataset,loss,budget,launcher}

  == Settings (key=value) ==
  $CONFIG
  --explain prints each setting of a command with the file that set it, and --cfg job --resolve prints them as YAML.
  --hydra-help lists Hydra's own flags.
