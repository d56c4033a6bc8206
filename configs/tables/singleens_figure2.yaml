title: "SingleEns, Figure 2: the number of models on Rotten"
about: Test accuracy in per cent.
note: The independent ensembles are the first K members of one run with nine. The published values are Table 1's.
run: dataset=rotten backbone=tfm_bert
labels: [Model, Method]
figure: curves
seeds: 5
columns:
  - {name: K=1, members: 1}
  - {name: K=3, members: 3}
  - {name: K=5, members: 5}
  - {name: K=9}
blocks:
  - names: ["{network}"]
    rows:
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, nested: true, published: [null, null, null, "82.67"], published_on: "{network} at Table 6's sizes"}
      - {name: SingleEns, run: method=single_ens, or: method.sampling=normal, published: [null, null, null, "85.01"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, nested: true, published: [null, null, null, "82.57"]}
claims:
  - {text: SingleEns's score grows with K, row: SingleEns, than: [SingleEns], column: K=9, than_column: K=1}
