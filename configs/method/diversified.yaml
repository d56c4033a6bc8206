# Linear heads on one trunk hardly disagree, whatever `alpha` is; shared_trunk=false separates them.
_target_: ensembles.methods.diversified.Diversified
name: diversified
K: ${K}
alpha: 0.1 # the weight of the penalty on agreement
shared_trunk: true # one network with K heads; false trains K networks
