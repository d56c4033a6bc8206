title: "SingleEns: choosing the vectors' scale"
about: >-
  Validation span F1 in per cent on CoNLL-2003, for the scales that the paper tried, on a seed that no other table
  reports. The highest is the scale of the other tables' taggers at this budget.
kind: choice
run: dataset=conll2003 backbone=tfm_elmo method=single_ens
labels: [Scale]
seeds: 1
columns:
  - {name: "F1, {network}", metric: f1}
blocks:
  - rows:
      - {name: "1", run: method.scale=1}
      - {name: "3", run: method.scale=3}
      - {name: "5", run: method.scale=5}
      - {name: "10", run: method.scale=10}
      - {name: "30", run: method.scale=30}
      - {name: "50", run: method.scale=50}
      - {name: "100", run: method.scale=100}
