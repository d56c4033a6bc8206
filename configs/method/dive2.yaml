# At first a member learns from half of the examples, so it needs a long run.
_target_: ensembles.methods.dive2.Dive2
name: dive2
K: ${K}
diversity: 1.0
decay: 0.9 # of `diversity`, per epoch
chunk: 1000
