# Every example goes through all K members, so it costs K to train. The gate needs no encoder of its own.
_target_: ensembles.methods.sane_single_ens.SaneSingleEns
name: sane_single_ens
K: ${K}
loss: ${loss}
scale: 1.0 # the length of the orthogonal vectors
gate_lr: 1e-3 # Adam
anchor_width: 25 # the narrowest that SANE searches, which keeps the gate small
heads: 5
