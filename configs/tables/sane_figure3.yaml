title: "SANE, Figure 3: specialists by CIFAR-100 superclass"
about: >-
  The leading member's share of a superclass's test images that have an expressed specialist, in per cent, averaged over
  superclasses.
note: >-
  An image's specialist is the member surest of its true class, if that member is right. It is expressed if the ensemble is
  right too. The paper gives no number. Equally good members that ignore the superclass give a little over 33.
details: The figure shows which member is the expressed specialist of each superclass's test images, for the first seed.
run: dataset=cifar100 backbone=vgg19
seeds: 5 # These are the runs of Table 2.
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
