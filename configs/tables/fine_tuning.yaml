title: "Our own table: ensembles of a fine-tuned BERT"
about: Test scores on Rotten, with K=3. Accuracy and AUC are in per cent, and in brackets is the gain over the single model.
note: >-
  No paper has this table. It fine-tunes all of google/bert_uncased_L-2_H-128_A-2, a BERT of two layers and width 128,
  so larger models may differ.
details: >-
  The recipe is that of backbone=hf. Three settings were chosen one at a time, by validation accuracy on seed 100,
  which no table reports. The single model chose the rate in runs of four epochs: 79.3 at 3e-4, and 78.0 at 1e-4.
  SingleEns's scale is 1: on bootstrap samples it gave 78.0, against 77.4 at 0.3 and 76.6 at 0.1. Its sampling is
  normal: at scale 0.3, that gave 78.8 against the bootstrap's 77.4.
added: true
run: dataset=rotten backbone=hf backbone.model=google/bert_uncased_L-2_H-128_A-2 train.lr=3e-4
baseline: Single
seeds: 5
columns:
  - {name: Accuracy}
  - {name: AUC, metric: auc}
  - {name: NLL, metric: nll}
blocks:
  - rows:
      - {name: Single, run: method=single}
      - {name: SingleEns, run: method=single_ens K=3}
      - {name: Deep ensemble, run: method=deep_ensemble K=3}
claims:
  - {text: "Fine-tuned, SingleEns beats the single model", row: SingleEns, than: [Single], column: Accuracy, family: extensions}
  - {text: "Fine-tuned, the deep ensemble beats both", row: Deep ensemble, than: [Single, SingleEns], column: Accuracy, family: extensions}
