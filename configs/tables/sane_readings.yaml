title: "SANE: readings of the paper, on test rows"
about: Test accuracy in per cent on CIFAR-100, with K=3.
note: >-
  Both columns come from the same runs: the weights mix the members' probabilities, as in Eq. 1, or their logits, as in
  Eq. 4. “Choosing the best reading” compares all readings on validation rows. The best one's test score is in Table 2,
  whether or not it has run for this table.
details: >-
  The full step undoes Eq. 2's division of each member's step by about K. The other readings change Eq. 4's second
  softmax, Eq. 3's target, or the gate.
run: dataset=cifar100 backbone=vgg19
baseline: Deep ensemble
labels: [Backbone, Reading]
columns:
  - {name: Mixed probabilities}
  - {name: Mixed logits, view: mixed_logits}
blocks:
  - names: ["{network}"]
    rows:
      - {name: Deep ensemble, run: method=deep_ensemble}
      - {name: As printed, run: method=sane}
      - {name: Full step, run: method=sane loss=full_step}
      - {name: "Full step, one softmax", run: method=sane loss=full_step loss.softmaxes=1}
      - {name: "Full step, raw o_k", run: method=sane loss=full_step loss.confidence=raw}
      - {name: "Full step, SIMPLE's gate", run: method=sane loss=full_step method.gate=simple}
