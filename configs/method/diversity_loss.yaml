_target_: ensembles.methods.diversity_loss.DiversityLoss
name: diversity_loss
K: ${K}
weight: 0.5
