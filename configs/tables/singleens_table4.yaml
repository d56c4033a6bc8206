title: "SingleEns, Table 4: where the vector is added"
about: Test scores in per cent, with K=9.
labels: [Setting]
baseline: Single
seeds: 5
show_gains: false
columns:
  - {name: "IMDB accuracy, {network}", run: dataset=imdb backbone=tfm_bert}
  - {name: "CoNLL-2003 F1, {network}", run: dataset=conll2003 backbone=tfm_elmo, metric: f1}
blocks:
  - rows:
      - {name: Single, run: method=single, published: ["91.99", "91.93"]}
      - {name: Embedding (SingleEns), run: method=single_ens, published: ["92.91", "92.37"]}
      - {name: Hidden, run: method=single_ens method.add_to=hidden, published: ["90.68", "92.45"]}
      - {name: Both, run: method=single_ens method.add_to=both, published: ["92.64", "92.19"]}
claims:
  - {text: Adding at the hidden states too does harm, row: Embedding (SingleEns), than: [Both]}
  - {text: The embedding is the better place, row: Embedding (SingleEns), than: [Hidden], column: "IMDB accuracy, {network}"}
