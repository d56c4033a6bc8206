title: "SingleEns, Table 1: text classification"
about: Test accuracy in per cent, with K=9. In brackets is the gain over the single model.
note: >-
  NormalEns is a deep ensemble. Our 1/K Ens has the single model's number of trainable weights, and our counts leave out
  frozen weights, which the paper's include.
details: >-
  SingleEns takes normal or bootstrap sampling, whichever is better on each seed's validation data. So do the other
  ensembles at the paper budget; at the cpu budget they sample normally, unless ALL=1 has tried both. Apart from its tags,
  SingleEns has the single model's weights, which makes that its control for size.
caveat: >-
  On Rotten, our single model scores about as well as the paper's SingleEns. The paper's 1/K Ens has the sizes of its
  Table 6, and ours the single model's number of weights, so the published effect is over another rival than ours.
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
  - names: [Rotten, "{network}"] # The cpu budget's second recipe, on which an ensemble has more to gain than on BERT.
    run: dataset=rotten backbone=tfm backbone.width=48 backbone.depth=1 backbone.feed_forward=96 train.epochs=6 train.lr=3e-3
    rows:
      - {name: Single, run: method=single}
      - {name: SingleEns, run: method=single_ens method.scale=1, or: method.sampling=normal}
      - {name: NormalEns, run: method=deep_ensemble, or: method.sampling=bootstrap}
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
