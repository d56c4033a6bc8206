# It always trains on the CPU, and its parameters are counted as leaves.
# For small tables such as Blastchar. recipe/published.yaml has the settings for HIGGS.
_target_: ensembles.methods.xgboost.Xgboost
name: xgboost
rounds: 2000
patience: 50 # stop after this many rounds without a lower validation NLL
lr: 0.05
depth: 3 # 0 is no limit
leaves: 0 # a limit makes trees grow leaf by leaf
row_share: 0.8
column_share: 0.8
l2: 1.0
bins: 256
min_hessian: 1.0 # per leaf
min_hessian_rows: null # with fewer training rows than this, min_hessian shrinks in proportion
