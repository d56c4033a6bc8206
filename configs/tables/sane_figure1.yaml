title: "SANE, Figure 1: the checkerboard"
about: Test accuracy in per cent of two small MLPs, after two lengths of training.
note: >-
  The paper gives no training length, so its values stand under both. Weighting by true confidence reads the test labels.
  The rows from SANE on are ours: the paper does not run SANE here.
details: >-
  Stacking fits SANE's gate to (b)'s members, and the wide network has as many trainable weights as SANE with its gate.
  The figure shows the first seed after 600 steps.
caveat: >-
  SANE on the checkerboard is our addition, a toy on which one network with a hundredth of its weights does as well.
run: dataset=checkerboard
labels: [Members, Combined by]
figure: regions
seeds: 5
columns:
  - {name: 600 steps}
  - {name: "3,000 steps", run: train.epochs=150}
blocks:
  - names: [(b) Independent]
    rows:
      - {name: Averaging, id: b, run: method=deep_ensemble}
  - names: [(c) Diversity loss]
    run: method=diversity_loss
    rows:
      - {name: Averaging, id: c, published: ["81", "81"]}
      - {name: True confidence, id: c weighted, view: oracle, published: ["81", "81"]}
  - names: [(d) Specialists]
    run: method=oracle_specialists
    rows:
      - {name: Averaging, id: d averaged, view: averaged, published: ["71.0", "71.0"]}
      - {name: True confidence, id: d, published: ["100.0", "100.0"]}
  - names: ["SANE, as printed"]
    run: method=sane
    rows:
      - {name: Averaging, id: SANE averaged, view: averaged}
      - {name: Its gate, id: SANE}
  - names: ["SANE, best reading"]
    rows:
      - {name: Its gate, id: SANE best, run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: SANE}
  - names: [Stacking]
    rows:
      - {name: Its gate, id: stacking, run: method=stacking}
  - names: ["Stacking, best reading"]
    rows:
      - {name: Its gate, id: stacking best, run: method=stacking loss.softmaxes=1 method.mix=logits, reading_of: stacking}
  - names: [One network]
    rows:
      - {name: Wide, id: wide, run: method=wide_single}
      - {name: 64 units, id: small, run: method=single backbone.width=64}
claims:
  - {text: Specialists weighted by true confidence beat their average, row: d, than: [d averaged]}
  - {text: Specialists weighted by true confidence beat the diversity ensemble, row: d, than: [c, c weighted]}
  - {text: SANE beats the deep ensemble, row: SANE, than: [b]}
  - {text: "Control: SANE beats one network with as many weights", row: SANE, than: [wide], family: controls}
  - {text: "Control: SANE beats one network with a hundredth of its weights", row: SANE, than: [small], family: controls}
  - {text: "Control: SANE beats its gate over independent members", row: SANE, than: [stacking], family: controls}
