_target_: ensembles.methods.snapshot.Snapshot
name: snapshot
K: ${K}
cycles: null # K by default; with more, the last K snapshots are kept
