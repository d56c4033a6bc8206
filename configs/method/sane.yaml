_target_: ensembles.methods.sane.Sane
name: sane
K: ${K}
loss: ${loss}
encoder: ${gate_encoder}
gate_lr: 1e-3 # Adam; the paper searches 1e-4 to 0.1 and does not publish its choice
anchor_width: 100 # the paper searches 25, 50, 75 and 100
heads: 5
gate: attention # or simple, the gate of SIMPLE (Li et al. 2023)
mix: probabilities # or logits: what the gate's weights average when predicting
