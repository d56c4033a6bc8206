title: "SANE, Table 2: CIFAR-10 and CIFAR-100"
about: Test accuracy in per cent, with K=3.
note: >-
  “As printed” follows SANE's formulas literally; “best reading” is their version that validated best. Rows below a block's rule are
  our controls, such as one network with SANE's number of weights, and SANE's gate over independent members.
details: >-
  The random ensemble is a deep ensemble, which the paper has for VGG-19 alone. The fast ensemble is FGE. DivE²'s
  published figure is for ten models. MoE trains only the mix of its experts' logits, so an expert alone can be near
  chance. The diversified ensemble's heads share one trunk, and hardly disagree.
caveat: >-
  SANE's formulas can be read in several ways: “as printed” is the literal one, and “best reading” validated best, on one
  seed. SANE has more trainable weights than the deep ensemble, and on images also a frozen ImageNet encoder. Its published
  gains on CIFAR are with VGG-19, over a deep ensemble's score that the paper quotes from another. On
  ResNet-6, snapshots of ten epochs each fall below the single model, unlike the paper's, which widens SANE's lead over them.
  The wide single model has SANE's number of weights, the gate's included, and is ahead on CIFAR alone.
marks:
  "*": quoted by the paper from the method's own paper
  "§": quoted by the paper from Zhang et al. (2020)
labels: [Backbone, Method]
baseline: Single model
show_gains: false
columns:
  - {name: CIFAR-10, run: dataset=cifar10}
  - {name: CIFAR-100, run: dataset=cifar100}
blocks:
  - names: ["{network}"]
    run: backbone=vgg19
    rows:
      - {name: Single model, run: method=single, published: ["93.21", "73.13"]}
      - {name: Random ensemble, run: method=deep_ensemble, published: [93.80§, 73.81§]}
      - {name: MoE, run: method=moe, published: ["92.87", "70.46"]}
      - {name: Fast ensemble, run: method=fge, published: ["93.29", "74.53"]}
      - {name: Snapshot ensemble, run: method=snapshot, published: ["94.53", "74.60"]}
      - {name: MEAL, run: method=meal, published: [94.45*, null]}
      - {name: Diversified ensemble, run: method=diversified, published: [94.91*, 74.94*]}
      - {name: "SANE, as printed", run: method=sane, published: ["95.04", "77.64"]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
      - {name: Wide single model, run: method=wide_single, added: true}
      - {name: Stacking, run: method=stacking, added: true}
      - {name: "Stacking, best reading", run: method=stacking loss.softmaxes=1 method.mix=logits, reading_of: Stacking, added: true}
  - names: ["{network}"]
    run: backbone=resnet18
    rows:
      - {name: Single model, run: method=single, published: ["95.07", "77.16"]}
      - {name: Random ensemble, run: method=deep_ensemble, added: true}
      - {name: MoE, run: method=moe, published: ["94.46", "77.22"]}
      - {name: Fast ensemble, run: method=fge, published: ["94.80", "77.32"]}
      - {name: Snapshot ensemble, run: method=snapshot, published: ["95.72", "79.40"]}
      - {name: DivE², run: method=dive2, published: [null, 79.12*]}
      - {name: "SANE, as printed", run: method=sane, published: ["96.04", "81.10"]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
      - {name: Wide single model, run: method=wide_single, added: true}
      - {name: Stacking, run: method=stacking, added: true}
      - {name: "Stacking, best reading", run: method=stacking loss.softmaxes=1 method.mix=logits, reading_of: Stacking, added: true}
  - names: ["{network}"]
    run: backbone=resnet32
    rows:
      - {name: Single model, run: method=single, published: ["93.17", "70.29"]}
      - {name: Random ensemble, run: method=deep_ensemble, added: true}
      - {name: MoE, run: method=moe, published: ["92.78", "72.02"]}
      - {name: Fast ensemble, run: method=fge, published: ["92.11", "71.56"]}
      - {name: Snapshot ensemble, run: method=snapshot, published: ["94.21", "74.51"]}
      - {name: "SANE, as printed", run: method=sane, published: ["94.92", "76.10"]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
      - {name: Wide single model, run: method=wide_single, added: true}
      - {name: Stacking, run: method=stacking, added: true}
      - {name: "Stacking, best reading", run: method=stacking loss.softmaxes=1 method.mix=logits, reading_of: Stacking, added: true}
claims:
  - {text: SANE beats the deep ensemble, row: "SANE, as printed", than: [Random ensemble], main: true}
  - {text: SANE beats the single model, row: "SANE, as printed", than: [Single model], main: true}
  - text: SANE beats the other ensembles
    row: "SANE, as printed"
    than: [MoE, Fast ensemble, Snapshot ensemble, MEAL, Diversified ensemble, DivE²]
  - {text: "Control: SANE beats one network with as many weights", row: "SANE, as printed", than: [Wide single model], family: controls}
  - {text: "Control: SANE beats its gate over independent members", row: "SANE, as printed", than: [Stacking], family: controls}
