title: "SANE, Table 3: the search space, and what tuning chose"
about: The paper does not publish what it chose. Ours are the choices behind Table 1's SANE as printed.
details: >-
  The paper searches 100 steps for every task. We choose on validation data, after the base model is tuned. The image
  tables are untuned.
kind: tuning
labels: [Hyper-parameter]
columns:
  - {name: Blastchar, run: method=sane dataset=blastchar, seeds: 10, tune: 20}
blocks:
  - rows:
      - {name: Learning rate of the base model, setting: train.lr}
      - {name: Weight decay of the base model, setting: train.weight_decay}
      - {name: Learning rate of the gate, setting: method.gate_lr, published: [0.0001 to 0.1]}
      - {name: Loss weight s_c, setting: loss.s_c, published: ["1, 2, 3, 4, 5"]}
      - {name: Loss weight s_e, setting: loss.s_e, published: ["1, 2, 3, 4, 5"]}
      - {name: Width of the anchors, setting: method.anchor_width, published: ["25, 50, 75, 100"]}
