_target_: ensembles.methods.blend.Blend
name: blend
among: null # such as [lightgbm,tabm,"sane K=5"]; by default those that suit the data, and in `compare` the other rows
picks: 40 # greedy steps
