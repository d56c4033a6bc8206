title: "SingleEns, Table 1: text classification"
about: >-
  Test accuracy in per cent, with K=9. NormalEns is a deep ensemble. It and 1/K Ens take normal or bootstrap sampling,
  whichever is better on each seed's validation data.
labels: [Data set, Model, Method]
baseline: Single
seeds: 5
columns:
  - {name: Accuracy}
blocks:
  - names: [IMDB, "TFM:GloVe"]
    run: dataset=imdb backbone=tfm_glove
    rows:
      - {name: Single, run: method=single, params: 12 M, published: ["87.03"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 14 M, published: ["81.93"]}
      - {name: SingleEns, run: method=single_ens, params: 12 M, published: ["87.30"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 108 M, published: ["87.67"]}
  - names: [IMDB, "TFM:BERT"]
    run: dataset=imdb backbone=tfm_bert
    rows:
      - {name: Single, run: method=single, params: 400 M, published: ["91.99"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 1000 M, published: ["90.63"]}
      - {name: SingleEns, run: method=single_ens, params: 400 M, published: ["92.91"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 3600 M, published: ["92.75"]}
  - names: [Rotten, "TFM:BERT"]
    run: dataset=rotten backbone=tfm_bert
    rows:
      - {name: Single, run: method=single, params: 400 M, published: ["81.75"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 1000 M, published: ["82.67"]}
      - {name: SingleEns, run: method=single_ens, params: 400 M, published: ["85.01"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 3600 M, published: ["82.57"]}
  - names: [RCV1, "TFM:BERT"]
    run: dataset=rcv1 backbone=tfm_bert
    rows:
      - {name: Single, run: method=single, params: 400 M, published: ["87.18"]}
      - {name: 1/K Ens, run: method=one_kth_ensemble, or: method.sampling=bootstrap, params: 1000 M, published: ["80.27"]}
      - {name: SingleEns, run: method=single_ens, params: 400 M, published: ["89.16"]}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap, params: 3600 M, published: ["90.01"]}
claims:
  - {text: SingleEns beats the single model, row: SingleEns, than: [Single]}
  - {text: SingleEns beats 1/K Ens, row: SingleEns, than: [1/K Ens]}
  - text: SingleEns beats the deep ensemble
    row: SingleEns
    than: [NormalEns]
    blocks: ["IMDB, TFM:BERT", "Rotten, TFM:BERT"]
