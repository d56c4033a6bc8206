title: "SingleEns: choosing the vectors' scale"
about: Validation span F1 in per cent, on a seed that no other table reports.
run: dataset=conll2003 backbone=tfm_glove method=single_ens
first_seed: 100
seeds: 1
columns:
  - {name: F1, metric: f1}
blocks:
  - rows:
      - {name: "1", run: method.scale=1}
      - {name: "3", run: method.scale=3}
      - {name: "5", run: method.scale=5}
      - {name: "10", run: method.scale=10}
      - {name: "30", run: method.scale=30}
      - {name: "50", run: method.scale=50}
      - {name: "100", run: method.scale=100}
