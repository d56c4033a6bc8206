_target_: ensembles.methods.linear.Linear
name: linear
l2: 1.0 # the strength of the penalty on the squared weights
