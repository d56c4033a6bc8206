"""Scoring finished runs on new, shifted and out-of-distribution data, for `ensembles evaluate`."""
