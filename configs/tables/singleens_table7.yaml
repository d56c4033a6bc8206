title: "SingleEns, Table 7: the data sets"
about: Sentences or documents in each split, counted in the files.
note: >-
  The paper's CoNLL-2003 counts include the lines that start a document. CoNLL-2000 has no validation file, so we hold
  out the last tenth of its training file.
kind: sizes
labels: [Data set]
columns:
  - {name: Train, metric: train}
  - {name: Valid, metric: valid}
  - {name: Test, metric: test}
blocks:
  - rows:
      - {name: IMDB, run: dataset=imdb, published: ["21,246", "3,754", "25,000"]}
      - {name: Rotten, run: dataset=rotten, published: ["8,636", "960", "1,066"]}
      - {name: RCV1, run: dataset=rcv1, published: ["14,007", "1,557", "49,838"]}
      - {name: CoNLL-2003, run: dataset=conll2003, published: ["14,987", "3,466", "3,684"]}
      - {name: CoNLL-2000, run: dataset=conll2000, published: ["8,926", "2,012", "2,012"]}
