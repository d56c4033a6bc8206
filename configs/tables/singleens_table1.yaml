title: "SingleEns, Table 1: text classification"
about: >-
  Test accuracy in per cent, with K=9. NormalEns is a deep ensemble. SingleEns takes normal or bootstrap sampling,
  whichever is better on each seed's validation data. So do the other ensembles at the paper budget; at the cpu budget
  they sample normally, unless ALL=1 has tried both. 1/K Ens has the single model's number of trainable weights. So
  has SingleEns, apart from its tags, which makes the single model its control for size.
labels: [Data set, Model, Method]
baseline: Single
seeds: 5
columns:
  - {name: Accuracy}
blocks:
  - names: [IMDB, "{network}"]
    run: dataset=imdb backbone=tfm_glove
    rows:
      - {name: Single, run: method=single, params: 12 M, published: ["87.03"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 14 M, published: ["81.93"], published_on: &table6 "{network} at Table 6's sizes"}
      - {name: "1/K Ens, Table 6's sizes", run: method=one_kth_table6, or: method.sampling=bootstrap, reading_of: 1/K Ens}
      - {name: SingleEns, run: method=single_ens, or: method.sampling=normal, params: 12 M, published: ["87.30"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 108 M, published: ["87.67"]}
  - names: [IMDB, "{network}"]
    run: dataset=imdb backbone=tfm_bert
    rows:
      - {name: Single, run: method=single, params: 400 M, published: ["91.99"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 1000 M, published: ["90.63"], published_on: *table6}
      - {name: "1/K Ens, Table 6's sizes", run: method=one_kth_table6, or: method.sampling=bootstrap, reading_of: 1/K Ens}
      - {name: SingleEns, run: method=single_ens, or: method.sampling=normal, params: 400 M, published: ["92.91"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 3600 M, published: ["92.75"]}
  - names: [Rotten, "{network}"]
    run: dataset=rotten backbone=tfm_bert
    rows:
      - {name: Single, run: method=single, params: 400 M, published: ["81.75"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 1000 M, published: ["82.67"], published_on: *table6}
      - {name: "1/K Ens, Table 6's sizes", run: method=one_kth_table6, or: method.sampling=bootstrap, reading_of: 1/K Ens}
      - {name: SingleEns, run: method=single_ens, or: method.sampling=normal, params: 400 M, published: ["85.01"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 3600 M, published: ["82.57"]}
  - names: [RCV1, "{network}"]
    run: dataset=rcv1 backbone=tfm_bert
    rows:
      - {name: Single, run: method=single, params: 400 M, published: ["87.18"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 1000 M, published: ["80.27"], published_on: *table6}
      - {name: "1/K Ens, Table 6's sizes", run: method=one_kth_table6, or: method.sampling=bootstrap, reading_of: 1/K Ens}
      - {name: SingleEns, run: method=single_ens, or: method.sampling=normal, params: 400 M, published: ["89.16"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 3600 M, published: ["90.01"]}
claims:
  - {text: SingleEns beats the single model, row: SingleEns, than: [Single], main: true}
  - {text: SingleEns beats 1/K Ens, row: SingleEns, than: [1/K Ens], main: true}
  - text: SingleEns beats the deep ensemble
    row: SingleEns
    than: [NormalEns]
    main: true
    blocks: ["IMDB, TFM:BERT", "Rotten, TFM:BERT"]
