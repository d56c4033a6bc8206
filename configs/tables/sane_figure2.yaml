title: "SANE, Figure 2: the three losses"
about: Test accuracy in per cent.
note: >-
  The paper's text states two effects and does not list the eight settings; these are the ones that fit it. In an attached
  setting, L_e updates the members too. All rows follow SANE's formulas as printed, and none is its best reading.
run: dataset=cifar100 backbone=vgg19
labels: [Losses]
figure: gains
baseline: Single model
columns:
  - {name: "CIFAR-100, {network}"}
blocks:
  - rows:
      - {name: Single model, run: method=single}
      - {name: "L_b, L_c, L_e (1)", run: method=sane}
      - {name: "L_b, L_c, L_e attached (4)", run: method=sane loss=attached}
      - {name: "L_b, L_c", run: method=sane loss=no_ensemble}
      - {name: "L_b, L_e (6)", run: method=sane loss=no_confidence}
      - {name: "L_b, L_e attached (3)", run: method=sane loss=no_confidence_attached}
      - {name: L_b, run: method=sane loss=base_only}
      - {name: "L_c, L_e attached", run: method=sane loss=no_base}
      - {name: L_e attached (7), run: method=sane loss=ensemble_only}
claims:
  - {text: Each loss matters, row: "L_b, L_c, L_e (1)", than: ["L_b, L_e (6)"], effect: 1.04}
  - {text: Each loss matters, row: "L_b, L_c, L_e (1)", than: ["L_b, L_c"], effect: 0.33}
  - {text: Each loss matters, row: "L_b, L_c, L_e (1)", than: ["L_c, L_e attached"]}
  - {text: "Without L_c or L_e, SANE still beats one model", row: "L_b, L_e (6)", than: [Single model]}
  - {text: "Without L_c or L_e, SANE still beats one model", row: "L_b, L_c", than: [Single model]}
  - {text: "Without L_b, SANE is worse than one model", row: Single model, than: ["L_c, L_e attached", L_e attached (7)]}
  - {text: "With L_c, detaching helps", row: "L_b, L_c, L_e (1)", than: ["L_b, L_c, L_e attached (4)"]}
  - {text: "Without L_c, attaching helps", row: "L_b, L_e attached (3)", than: ["L_b, L_e (6)"]}
