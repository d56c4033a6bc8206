title: "SANE, Appendix D: members of three architectures"
about: Test accuracy in per cent of a VGG, a ResNet and a DenseNet in one ensemble.
note: The paper does not name the data set. “As printed” follows SANE's formulas literally; “best reading” is their version that validated best.
columns:
  - {name: "CIFAR-100, {network}", run: dataset=cifar100 backbone=mixed}
blocks:
  - rows:
      - {name: Random ensemble, run: method=deep_ensemble, published: ["76.83"]}
      - {name: "SANE, as printed", run: method=sane, published: ["78.37"]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
claims:
  - {text: SANE beats the deep ensemble, row: "SANE, as printed", than: [Random ensemble]}
