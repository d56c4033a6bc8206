title: "SingleEns, Table 3: tags and vectors"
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
      - {name: Only pseudo-tags, run: method=single_ens method.vectors=none, published: ["89.84", "92.20"]}
      - {name: Random distinct vectors, run: method=single_ens method.vectors=shuffled, published: ["92.06", "92.21"]}
      - {name: Random noise, run: method=single_ens method.vectors=noise, published: ["92.38", "92.32"]}
      - {name: SingleEns, run: method=single_ens, published: ["92.91", "92.37"]}
claims:
  - text: Tags with their own vectors do best
    row: SingleEns
    than: [Only pseudo-tags, Random distinct vectors, Random noise]
