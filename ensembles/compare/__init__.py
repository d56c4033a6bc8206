"""`ensembles compare`: train the methods that apply to a data set, and rank them."""
