# It replaces the recipe's schedule, and never stops early. In a short run the first snapshots are weak, and can pull
# the ensemble below the single model.
_target_: ensembles.methods.snapshot.Snapshot
name: snapshot
K: ${K}
cycles: null # K by default; with more, the last K snapshots are kept
