title: "SANE, Figure 4: the number of members"
about: Test accuracy in per cent.
note: >-
  The paper names neither the backbone nor the range of K. Its text states no value, only that SANE is best at K=6 on
  CIFAR-10 and at K=7 on CIFAR-100.
run: backbone=vgg19
labels: [Data set, Backbone, Method]
figure: curves
columns:
  - {name: K=2, run: K=2}
  - {name: K=3}
  - {name: K=4, run: K=4}
  - {name: K=5, run: K=5}
  - {name: K=6, run: K=6}
  - {name: K=7, run: K=7}
  - {name: K=8, run: K=8}
blocks:
  - names: [CIFAR-10, "{network}"]
    run: dataset=cifar10
    rows: &methods
      - {name: Fast ensemble, run: method=fge}
      - {name: Snapshot ensemble, run: method=snapshot}
      - {name: "SANE, as printed", run: method=sane}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
  - names: [CIFAR-100, "{network}"]
    run: dataset=cifar100
    rows: *methods
claims:
  - {text: "SANE beats snapshots and FGE, averaged over K", row: "SANE, as printed", than: [Fast ensemble, Snapshot ensemble]}
