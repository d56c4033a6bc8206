title: "SingleEns: choosing the vectors' scale"
about: Validation scores in per cent for the scales that the paper tried, on a seed that no other table reports.
note: >-
  Each column's highest is the scale of that recipe in the other tables at this budget. The tagger on BERT keeps its scale
  on CoNLL-2000, and Rotten's small TFM takes scale 1.
kind: choice
run: method=single_ens
labels: [Scale]
seeds: 1
columns:
  - {name: "CoNLL-2003 F1, {network}", run: dataset=conll2003 backbone=tfm_elmo, metric: f1}
  - {name: "CoNLL-2003 F1, {network}", run: dataset=conll2003 backbone=tfm_glove, metric: f1}
  - {name: "Rotten accuracy, {network}", run: dataset=rotten backbone=tfm_bert}
  - {name: "IMDB accuracy, {network}", run: dataset=imdb backbone=tfm_glove}
blocks:
  - rows:
      - {name: "1", run: method.scale=1}
      - {name: "3", run: method.scale=3}
      - {name: "5", run: method.scale=5}
      - {name: "10", run: method.scale=10}
      - {name: "30", run: method.scale=30}
      - {name: "50", run: method.scale=50}
      - {name: "100", run: method.scale=100}
