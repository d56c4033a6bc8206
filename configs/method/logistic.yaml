_target_: ensembles.methods.logistic.Logistic
name: logistic
C: 1.0 # the inverse strength of the L2 penalty
iterations: 1000
