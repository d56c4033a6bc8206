title: "SANE, Table 1: tabular data"
about: Test scores in per cent, with K=3.
note: >-
  “As printed” follows SANE's formulas literally; “best reading” is their version that validated best. Below the rule are our
  controls: a linear model, one network with SANE's number of weights, and SANE's gate over independent members.
details: The random ensemble is a deep ensemble. The wide single model is matched to untuned SANE with its gate.
caveat: >-
  Blastchar gets 20 tuning trials, where the paper took 100. On the HIGGS subset, our TabNet is far smaller than the one
  that the paper quotes, whose size validated worse there, on one seed and with our schedule.
marks:
  "§": quoted by the paper from Anghel et al. (2019)
  "‡": quoted by the paper from Arik and Pfister (2020)
baseline: Single model
show_gains: false
columns:
  - {name: HIGGS accuracy, run: dataset=higgs}
  - {name: HIGGS AUC, run: dataset=higgs, metric: auc}
  - {name: Blastchar accuracy, run: dataset=blastchar, seeds: 10, tune: 20}
  - {name: Blastchar AUC, run: dataset=blastchar, metric: auc, seeds: 10, tune: 20}
blocks:
  - rows:
      - {name: XGBoost, run: method=xgboost, published: [null, 83.53§, "80.06", "83.06"]}
      - {name: LightGBM, run: method=lightgbm, published: [null, 85.73§, "80.70", "84.53"]}
      - {name: TabNet, run: method=tabnet, published: [78.84‡, null, "80.48", "84.21"]}
      - {name: Single model, run: method=single, published: ["78.49", "87.04", "81.48", "85.45"]}
      - {name: Random ensemble, run: method=deep_ensemble, published: ["78.84", "87.36", "81.41", "85.57"]}
      - {name: "SANE, as printed", run: method=sane, published: ["79.22", "87.74", "81.83", "85.78"]}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed"}
      - {name: Logistic regression, run: method=logistic, added: true}
      - {name: Wide single model, run: method=wide_single, added: true}
      - {name: Stacking, run: method=stacking, added: true}
      - {name: "Stacking, best reading", run: method=stacking loss.softmaxes=1 method.mix=logits, reading_of: Stacking, added: true}
claims:
  - {text: SANE beats the deep ensemble, row: "SANE, as printed", than: [Random ensemble], main: true}
  - {text: SANE beats the single model, row: "SANE, as printed", than: [Single model], main: true}
  - {text: SANE beats boosted trees, row: "SANE, as printed", than: [XGBoost, LightGBM]}
  - {text: SANE beats TabNet, row: "SANE, as printed", than: [TabNet]}
  - {text: "Control: SANE beats one network with as many weights", row: "SANE, as printed", than: [Wide single model], family: controls}
  - {text: "Control: SANE beats its gate over independent members", row: "SANE, as printed", than: [Stacking], family: controls}
