title: "SANE, Figure 3: specialists by CIFAR-100 superclass"
about: >-
  The figure shows which member is the expressed specialist of each superclass's test images, for the first seed.
  The paper gives no number. Ours is the leading member's share in per cent, averaged over superclasses; members that
  ignore the superclass give a little over 33. The random ensemble is our point of comparison.
run: dataset=cifar100 backbone=vgg19
figure: superclasses
columns:
  - {name: "Leading member's share, {network}", metric: dominance}
blocks:
  - rows:
      - {name: Random ensemble, run: method=deep_ensemble}
      - {name: "SANE, as printed", run: method=sane}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
claims:
  - {text: SANE's members specialise by superclass, row: "SANE, as printed", than: [Random ensemble]}
