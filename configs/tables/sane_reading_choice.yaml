title: "SANE: choosing the best reading"
about: >-
  Validation accuracy in per cent on CIFAR-100, with a fifth of the training images held out, on a seed that no other
  table reports. The highest cell is the "best reading" of every other table. Both columns come from the same runs.
kind: choice
run: dataset=cifar100 backbone=vgg19 dataset.validation_share=0.2
seeds: 1
labels: [Backbone, Reading]
columns:
  - {name: Mixed probabilities}
  - {name: Mixed logits, view: mixed_logits}
blocks:
  - names: ["{network}"]
    rows:
      - {name: As printed, run: method=sane}
      - {name: Full step, run: method=sane loss=full_step}
      - {name: "Full step, one softmax", run: method=sane loss=full_step loss.softmaxes=1}
      - {name: "Full step, raw o_k", run: method=sane loss=full_step loss.confidence=raw}
      - {name: "Full step, SIMPLE's gate", run: method=sane loss=full_step method.gate=simple}
