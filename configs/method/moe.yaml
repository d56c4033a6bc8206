_target_: ensembles.methods.moe.Moe
name: moe
K: ${K}
encoder: ${gate_encoder}
gate_lr: 1e-3 # Adam
gate_width: 100
