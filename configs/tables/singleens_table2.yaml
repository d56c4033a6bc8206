title: "SingleEns, Table 2: sequence labelling"
about: Test span F1 in per cent, with K=9. In brackets is the gain over the single model.
note: >-
  NormalEns is a deep ensemble. Our 1/K Ens has the single model's number of trainable weights, and our counts leave out
  frozen weights, which the paper's include.
details: Apart from its tags, SingleEns has the single model's weights, which makes that its control for size.
labels: [Data set, Model, Method]
baseline: Single
seeds: 5
columns:
  - {name: F1, metric: f1}
blocks:
  - names: [CoNLL-2003, "{network}"]
    run: dataset=conll2003 backbone=tfm_elmo
    rows:
      - {name: Single, run: method=single, params: 100 M, published: ["91.93"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, params: 150 M, published: ["91.65"], published_on: &table6 "{network} at Table 6's sizes"}
      - {name: "1/K Ens, Table 6's sizes", run: method=one_kth_table6, reading_of: 1/K Ens}
      - {name: SingleEns, run: method=single_ens, params: 100 M, published: ["92.37"]}
      - {name: NormalEns, run: method=deep_ensemble, params: 900 M, published: ["92.86"]}
  - names: [CoNLL-2003, "{network}"] # The cpu budget's second recipe, on which an ensemble has more to gain than on BERT.
    run: dataset=conll2003 backbone=tfm_glove
    rows:
      - {name: Single, run: method=single}
      - {name: SingleEns, run: method=single_ens}
      - {name: NormalEns, run: method=deep_ensemble}
  - names: [CoNLL-2000, "{network}"]
    run: dataset=conll2000 backbone=tfm_elmo
    rows:
      - {name: Single, run: method=single, params: 100 M, published: ["96.42"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, params: 150 M, published: ["95.67"], published_on: *table6}
      - {name: "1/K Ens, Table 6's sizes", run: method=one_kth_table6, reading_of: 1/K Ens}
      - {name: SingleEns, run: method=single_ens, params: 100 M, published: ["96.56"]}
      - {name: NormalEns, run: method=deep_ensemble, params: 900 M, published: ["96.67"]}
claims:
  - {text: SingleEns beats the single model, row: SingleEns, than: [Single], main: true}
  - {text: SingleEns beats 1/K Ens, row: SingleEns, than: [1/K Ens], main: true}
  - {text: The deep ensemble beats SingleEns at tagging, row: NormalEns, than: [SingleEns]}
