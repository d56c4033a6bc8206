# For small tables such as Blastchar. recipe/published.yaml has the settings for HIGGS.
_target_: ensembles.methods.lightgbm.Lightgbm
name: lightgbm
rounds: 2000
patience: 50 # stop after this many rounds without a lower validation NLL
lr: 0.05
leaves: 8
min_leaf_rows: 20
row_share: 0.8
column_share: 0.8
l2: 0.0
bins: 255
min_hessian: 1e-3 # per leaf
min_hessian_rows: null # with fewer training rows than this, min_hessian shrinks in proportion
