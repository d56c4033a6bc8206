title: "SANE, Table 5: with weight averaging"
about: Test accuracy in per cent, with K=3.
note: “As printed” follows SANE's formulas literally; “best reading” is their version that validated best.
details: All rows but weight averaging are Table 2's.
marks:
  "*": quoted by the paper from the method's own paper
  "§": quoted by the paper from Zhang et al. (2020)
run: backbone=vgg19
labels: [Backbone, Method]
baseline: Single model
show_gains: false
columns:
  - {name: CIFAR-10, run: dataset=cifar10}
  - {name: CIFAR-100, run: dataset=cifar100}
blocks:
  - names: ["{network}"]
    rows:
      - {name: Single model, run: method=single, published: ["93.21", "73.13"]}
      - {name: Random ensemble, run: method=deep_ensemble, published: [93.80§, 73.81§]}
      - {name: MoE, run: method=moe, published: ["92.87", "70.46"]}
      - {name: Stochastic weight averaging, run: method=swa, published: ["93.42", "72.84"]}
      - {name: Fast ensemble, run: method=fge, published: ["93.29", "74.53"]}
      - {name: Snapshot ensemble, run: method=snapshot, published: ["94.53", "74.60"]}
      - {name: MEAL, run: method=meal, published: [94.45*, null]}
      - {name: Diversified ensemble, run: method=diversified, published: [94.91*, 74.94*]}
      - {name: "SANE, as printed", run: method=sane, published: ["95.04", "77.64"]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
claims:
  - {text: SANE beats weight averaging, row: "SANE, as printed", than: [Stochastic weight averaging]}
