"""Networks. They know nothing of ensembles."""
