"""The report of `ensembles evaluate`: runs on new data, under shift and against strangers."""
