# @package _global_
# In an MLP of depth 1, the members differ only by a bias.
K: 9
method:
  _target_: ensembles.methods.single_ens.SingleEns
  name: single_ens
  K: ${K}
  scale: 1.0 # the length of the orthogonal vectors
  sampling: bootstrap # or normal, which is the default for tagging
  vectors: fixed # Table 3: none (tags only), shuffled (paired anew at every step) or noise
  add_to: embedding # Table 4: hidden or both
