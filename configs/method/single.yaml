_target_: ensembles.methods.single.Single
name: single
