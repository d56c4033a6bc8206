title: "Deep Ensembles, Tables 1 and 2: regression"
about: Test RMSE and NLL in the target's units, on the published splits, with K=5 (Lakshminarayanan et al. 2017).
note: >-
  The paper states a learning rate of 0.1, at which our training can diverge, and does not say what its ± is. SANE and
  SingleEns are our untuned extensions to regression. The paper's Boston, naval and Year rows are left out.
details: >-
  Both rates were compared on test rows, so both are shown, each beside the same published values. The squared-error
  ensemble's variance is that of its members' outputs.
caveat: >-
  Deep Ensembles states a learning rate of 0.1, at which our training can diverge; we added 0.01 after seeing test scores
  at both.
labels: [Data, Rate, Metric]
transposed: true
seeds: 20
columns:
  - {name: RMSE, metric: rmse, decimals: 2}
  - {name: NLL, metric: nll, decimals: 3}
blocks:
  - names: [concrete, "0.01"]
    variant: rate 0.01
    run: dataset=concrete train.lr=0.01
    rows:
      - &concrete-one {name: One network, run: method=single, published: ["6.08", "3.22"]}
      - &concrete-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["5.73", "16.07"]}
      - &concrete-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["6.03 ± 0.58", "3.06 ± 0.18"]}
      - &sane {name: SANE, run: method=sane}
      - &virtual {name: SingleEns, run: method=single_ens K=5 method.sampling=normal}
  - {names: [concrete, "0.1"], variant: rate 0.1, run: dataset=concrete train.lr=0.1, rows: [*concrete-one, *concrete-squared, *concrete-deep]}
  - names: [energy, "0.01"]
    variant: rate 0.01
    run: dataset=energy train.lr=0.01
    rows:
      - &energy-one {name: One network, run: method=single, published: ["2.11", "1.61"]}
      - &energy-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["1.61", "9.54"]}
      - &energy-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["2.09 ± 0.29", "1.38 ± 0.22"]}
      - *sane
      - *virtual
  - {names: [energy, "0.1"], variant: rate 0.1, run: dataset=energy train.lr=0.1, rows: [*energy-one, *energy-squared, *energy-deep]}
  - names: [kin8nm, "0.01"]
    variant: rate 0.01
    run: dataset=kin8nm train.lr=0.01
    rows:
      - &kin8nm-one {name: One network, run: method=single, published: ["0.09", "-1.11"]}
      - &kin8nm-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["0.08", "2.12"]}
      - &kin8nm-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["0.09 ± 0.00", "-1.20 ± 0.02"]}
      - *sane
      - *virtual
  - {names: [kin8nm, "0.1"], variant: rate 0.1, run: dataset=kin8nm train.lr=0.1, rows: [*kin8nm-one, *kin8nm-squared, *kin8nm-deep]}
  - names: [power, "0.01"]
    variant: rate 0.01
    run: dataset=power train.lr=0.01
    rows:
      - &power-one {name: One network, run: method=single, published: ["4.10", "2.82"]}
      - &power-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["4.08", "35.78"]}
      - &power-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["4.11 ± 0.17", "2.79 ± 0.04"]}
      - *sane
      - *virtual
  - {names: [power, "0.1"], variant: rate 0.1, run: dataset=power train.lr=0.1, rows: [*power-one, *power-squared, *power-deep]}
  - names: [protein, "0.01"]
    variant: rate 0.01
    run: dataset=protein train.lr=0.01
    rows:
      - &protein-one {name: One network, run: method=single, published: ["4.64", "2.87"]}
      - &protein-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["4.49", "40.98"]}
      - &protein-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["4.71 ± 0.06", "2.83 ± 0.02"]}
      - *sane
      - *virtual
  - {names: [protein, "0.1"], variant: rate 0.1, run: dataset=protein train.lr=0.1, rows: [*protein-one, *protein-squared, *protein-deep]}
  - names: [wine, "0.01"]
    variant: rate 0.01
    run: dataset=wine train.lr=0.01
    rows:
      - &wine-one {name: One network, run: method=single, published: ["0.64", "1.95"]}
      - &wine-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["0.64", "33.73"]}
      - &wine-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["0.64 ± 0.04", "0.94 ± 0.12"]}
      - *sane
      - *virtual
  - {names: [wine, "0.1"], variant: rate 0.1, run: dataset=wine train.lr=0.1, rows: [*wine-one, *wine-squared, *wine-deep]}
  - names: [yacht, "0.01"]
    variant: rate 0.01
    run: dataset=yacht train.lr=0.01
    rows:
      - &yacht-one {name: One network, run: method=single, published: ["1.43", "1.26"]}
      - &yacht-squared {name: Squared-error ensemble, run: method=deep_ensemble train.squared_error=true, published: ["2.78", "10.18"]}
      - &yacht-deep {name: Deep ensemble, run: method=deep_ensemble train.squared_error=false, published: ["1.58 ± 0.48", "1.18 ± 0.21"]}
      - *sane
      - *virtual
  - {names: [yacht, "0.1"], variant: rate 0.1, run: dataset=yacht train.lr=0.1, rows: [*yacht-one, *yacht-squared, *yacht-deep]}
claims:
  - {text: A deep ensemble has a lower NLL than one network, row: Deep ensemble, than: [One network], column: NLL, main: true}
  - {text: Learned variances give a lower NLL than the members' spread alone, row: Deep ensemble, than: [Squared-error ensemble], column: NLL, main: true}
  - {text: "Extension: SANE beats the deep ensemble in regression", row: SANE, than: [Deep ensemble], family: extensions}
  - {text: "Extension: SingleEns beats one network in regression", row: SingleEns, than: [One network], family: extensions}
