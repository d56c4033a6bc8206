title: "SANE, Figure 5: the angle θ between two members' confidences"
about: >-
  For Appendix D's ResNet and DenseNet, in degrees: the mean θ where only the DenseNet is right, less the mean θ where
  only the ResNet is.
note: The wider this gap, the surer a member is where it alone is right. The paper's text states no value.
details: The figure shows the first seed.
run: dataset=cifar100 backbone=mixed
figure: angles
columns:
  - {name: "Gap in θ, {network}", metric: theta_gap, scale: 1}
blocks:
  - rows:
      - {name: Random ensemble, run: method=deep_ensemble}
      - {name: "SANE, as printed", run: method=sane}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
claims:
  - {text: SANE's members are more specialised, row: "SANE, as printed", than: [Random ensemble]}
