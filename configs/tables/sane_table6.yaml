title: "SANE, Table 6: against hyper-deep ensembles"
about: Test accuracy in per cent, with K=4. In brackets is the gain over a single model.
note: >-
  The paper prints no single model, and its two gains are over different ones.
  “As printed” follows SANE's formulas literally; “best reading” is their version that validated best.
marks:
  "*": quoted by the paper from Wenzel et al. (2020)
run: backbone=resnet20
labels: ["Data set, backbone"]
transposed: true
baseline: Single model
columns:
  - {name: "CIFAR-10, {network}", run: dataset=cifar10}
  - {name: "CIFAR-100, {network}", run: dataset=cifar100}
blocks:
  - rows:
      - {name: Single model, run: method=single, added: true}
      - {name: Hyper-deep ensemble, run: method=hyper_deep, published: [94.00* (+1.30), 74.20* (+6.00)]}
      - {name: "SANE, as printed", run: method=sane K=4, published: [94.60 (+2.18), 74.82 (+6.82)]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits K=4, reading_of: "SANE, as printed"}
claims:
  - {text: SANE beats the hyper-deep ensemble, row: "SANE, as printed", than: [Hyper-deep ensemble]}
