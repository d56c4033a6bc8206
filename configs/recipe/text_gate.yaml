# @package _global_
# The gate sees the text through a Transformer like a member's, which needs the members' rate.
method:
  gate_lr: ${train.lr}
