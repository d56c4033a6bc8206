"""The report of `ensembles evaluate`: runs on new, shifted and out-of-distribution data."""
