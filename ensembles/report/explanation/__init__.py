"""Why ensembles score as they do, over several seeds: for `ensembles analyse --out`, and for `ensembles judge`."""
