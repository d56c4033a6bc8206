title: "SingleEns, Table 6: hyper-parameters of 1/K Ens"
about: Ours are read from the configs of method=one_kth_table6.
note: >-
  We take TFM:ELMo's 370 to be the width before its projection: ELMo's 256, GloVe's 50 and 64 character filters. On
  our small networks, 1/K Ens is sized to match the single model instead.
kind: settings
run: method=one_kth_table6
labels: [Setting]
columns:
  - {name: "IMDB, {network}", run: dataset=imdb backbone=tfm_glove}
  - {name: "IMDB, {network}", run: dataset=imdb backbone=tfm_bert}
  - {name: "CoNLL-2003, {network}", run: dataset=conll2003 backbone=tfm_elmo}
blocks:
  - rows:
      - {name: Embedding dimension, setting: backbone.width, published: ["50", "64", "370"]}
      - {name: Hidden dimension, setting: backbone.width, published: ["50", "64", "128"]}
      - {name: Frozen vectors, setting: backbone.encoder backbone.glove, published: [GloVe 50, BERT-Base, ELMo 256]}
      - {name: Layers, setting: backbone.depth, published: ["3", "3", "4"]}
      - {name: Attention heads, setting: backbone.heads, published: ["10", "8", "8"]}
      - {name: Feed-forward dimension, setting: backbone.feed_forward, published: ["128", "128", "128"]}
      - {name: Aggregation, setting: aggregation, published: [Averaging, Averaging, Voting]}
      - {name: Sampling, setting: method.sampling, published: [Normal, Normal, Normal]}
