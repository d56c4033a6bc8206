_target_: ensembles.methods.deep_ensemble.DeepEnsemble
name: deep_ensemble
K: ${K}
sampling: normal # or bootstrap
