# The gate mixes the experts' logits, so `probs` is not the weighted mean of `member_probs`, and an expert alone can be
# poor. On images, a lead may come from the gate's ImageNet features.
_target_: ensembles.methods.moe.Moe
name: moe
K: ${K}
encoder: ${gate_encoder}
gate_lr: 1e-3 # Adam
gate_width: 100
