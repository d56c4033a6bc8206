title: "SingleEns, Table 5: hyper-parameters"
about: Ours are read from the configs of SingleEns, whether or not they have run. Single and NormalEns share the network and the recipe.
note: Our sampling is the config's default. On texts, Table 1 tries both kinds, and takes the one that validates better.
kind: settings
run: method=single_ens
labels: [Setting]
columns:
  - {name: "IMDB, {network}", run: dataset=imdb backbone=tfm_glove}
  - {name: "IMDB, {network}", run: dataset=imdb backbone=tfm_bert}
  - {name: "CoNLL-2003, {network}", run: dataset=conll2003 backbone=tfm_elmo}
blocks:
  - rows:
      - {name: Embedding dimension, setting: backbone.width, published: ["200", "768", "256"]}
      - {name: Hidden dimension, setting: backbone.width, published: ["200", "768", "256"]}
      - {name: Layers, setting: backbone.depth, published: ["6", "6", "6"]}
      - {name: Attention heads, setting: backbone.heads, published: ["8", "8", "8"]}
      - {name: Frozen vectors, setting: backbone.encoder backbone.glove, published: [GloVe 200, BERT-Large, ELMo 1024]}
      - {name: Embedding dropout, setting: backbone.embedding_dropout, published: [null, null, "0.5"]}
      - {name: Residual dropout, setting: backbone.residual_dropout, published: ["0.2", "0.5", "0.2"]}
      - {name: Attention dropout, setting: backbone.attention_dropout, published: ["0.1", null, "0.1"]}
      - {name: Feed-forward dropout, setting: backbone.feed_forward_dropout, published: [null, null, "0.1"]}
      - {name: Label smoothing, setting: train.label_smoothing, published: ["0.1", "0.1", null]}
      - {name: Optimiser, setting: train.optimizer, published: [Adam, Adam, Adam]}
      - {name: Initial learning rate, setting: train.lr, published: ["0.0001", "0.0001", "0.0001"]}
      - {name: Batch size, setting: train.batch_size, published: ["64", "128", "32"]}
      - {name: Gradient clipping, setting: train.clip, published: ["1.0", "1.0", "5.0"]}
      - {name: Aggregation, setting: aggregation, published: [Averaging, Averaging, Voting]}
      - {name: Sampling, setting: method.sampling, published: [Normal and bootstrap, Normal and bootstrap, Normal]}
