# Each step adds the run that gives the mean its best validation NLL, or RMSE, or the `train.select` that was asked for.
# A candidate that diverges is left out. The training cost is the sum over all candidates.
_target_: ensembles.methods.blend.Blend
name: blend
among: null # such as [lightgbm,tabm,"sane K=5"]; by default those that suit the data, and in `compare` the other rows
picks: 40 # greedy steps
