title: "SANE: choosing its best reading"
about: >-
  Validation accuracy in per cent, on a fifth of CIFAR-100's training images and on seeds that no other table reports.
run: dataset=cifar100 backbone=resnet6 method=sane dataset.validation_share=0.2
first_seed: 100
seeds: 1
columns:
  - {name: Mixed probabilities}
blocks:
  - rows:
      - {name: As printed}
      - {name: Full step, run: loss=full_step}
      - {name: "Full step, one softmax", run: loss=full_step loss.softmaxes=1}
      - {name: "Full step, raw o_k", run: loss=full_step loss.confidence=raw}
      - {name: "Full step, SIMPLE's gate", run: loss=full_step method.gate=simple}
