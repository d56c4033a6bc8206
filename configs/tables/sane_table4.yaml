title: "SANE, Table 4: Tiny ImageNet"
about: Test accuracy in per cent, with K=3.
note: >-
  The committed measurements have 10 of the 200 classes, so their accuracy is on another scale than the published one.
  “As printed” follows SANE's formulas literally; “best reading” is their version that validated best.
caveat: The committed Tiny ImageNet runs have 10 of its 200 classes.
run: dataset=tiny_imagenet
baseline: Single model
show_gains: false
columns:
  - {name: "{network}", run: backbone=efficientnet_b0}
  - {name: "{network}", run: backbone=resnet110}
blocks:
  - rows:
      - {name: Single model, run: method=single, published: ["59.34", "51.18"], published_on: &whole "{network}, 200 classes"}
      - {name: Fast ensemble, run: method=fge, published: ["60.66", "53.70"], published_on: *whole}
      - {name: Snapshot ensemble, run: method=snapshot, published: ["64.59", "54.03"], published_on: *whole}
      - {name: Random ensemble, run: method=deep_ensemble, published: ["64.71", "56.32"], published_on: *whole}
      - {name: "SANE, as printed", run: method=sane, published: ["65.19", "57.01"], published_on: *whole}
      - {name: "SANE, best reading", run: method=sane loss=full_step loss.softmaxes=1 method.mix=logits, reading_of: "SANE, as printed", published_on: *whole}
claims:
  - {text: SANE beats the deep ensemble, row: "SANE, as printed", than: [Random ensemble]}
  - {text: SANE beats the single model, row: "SANE, as printed", than: [Single model]}
  - {text: SANE beats the other ensembles, row: "SANE, as printed", than: [Fast ensemble, Snapshot ensemble]}
