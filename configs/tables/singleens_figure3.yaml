title: "SingleEns, Figure 3: the number of models on CoNLL-2003"
about: Test span F1 in per cent.
note: The independent ensembles are the first K members of one run with nine. The published values are Table 2's.
run: dataset=conll2003 backbone=tfm_elmo
labels: [Model, Method]
figure: curves
seeds: 5
columns:
  - {name: K=1, members: 1, metric: f1}
  - {name: K=3, members: 3, metric: f1}
  - {name: K=5, members: 5, metric: f1}
  - {name: K=9, metric: f1}
blocks:
  - names: ["{network}"]
    rows:
      - {name: 1/K Ens, run: method=one_kth_ensemble, nested: true, published: [null, null, null, "91.65"], published_on: "{network} at Table 6's sizes"}
      - {name: SingleEns, run: method=single_ens, published: [null, null, null, "92.37"]}
      - {name: NormalEns, run: method=deep_ensemble, nested: true, published: [null, null, null, "92.86"]}
claims:
  - {text: SingleEns's score grows with K, row: SingleEns, than: [SingleEns], column: K=9, than_column: K=1}
