"""`ensembles judge`: the leaderboard and the verdicts of predictions that were made anywhere."""
