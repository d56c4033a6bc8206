"""Train and compare neural ensembles."""

__version__ = "0.1.0"
