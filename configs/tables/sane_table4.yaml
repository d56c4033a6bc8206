title: "SANE, Table 4: Tiny ImageNet"
about: Test accuracy in per cent, with K=3.
run: dataset=tiny_imagenet
baseline: Single model
columns:
  - {name: EfficientNet-B0, run: backbone=efficientnet_b0}
  - {name: ResNet-110, run: backbone=resnet110}
blocks:
  - rows:
      - {name: Single model, run: method=single, published: ["59.34", "51.18"]}
      - {name: Fast ensemble, run: method=fge, published: ["60.66", "53.70"]}
      - {name: Snapshot ensemble, run: method=snapshot, published: ["64.59", "54.03"]}
      - {name: Random ensemble, run: method=deep_ensemble, published: ["64.71", "56.32"]}
      - {name: SANE, run: method=sane, published: ["65.19", "57.01"]}
claims:
  - {text: SANE beats the deep ensemble, row: SANE, than: [Random ensemble]}
  - {text: SANE beats the single model, row: SANE, than: [Single model]}
  - {text: SANE beats the other ensembles, row: SANE, than: [Fast ensemble, Snapshot ensemble]}
