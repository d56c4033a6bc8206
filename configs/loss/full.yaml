# SANE's Eq. 5, and setting 1 of its Figure 2.
s_b: 1.0 # Eq. 2, the members' weighted loss
s_c: 1.0 # Eq. 3, the confidence loss
s_e: 1.0 # Eq. 4, the ensemble loss
tau_b: 0.12
tau_e: 0.01 # has no effect: Eq. 4 adds it to every entry of a softmax
detach: true # the ensemble loss does not update the members
full_step: false # true scales the sum so that, under a flat gate, each member takes the single model's step
softmaxes: 2 # 1 mixes Eq. 4's logits by the gate's own weights, without the second softmax that the paper prints
confidence: normalised # or raw: Eq. 3's target is then each member's own probability of the true class
