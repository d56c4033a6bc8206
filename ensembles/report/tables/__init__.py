"""The tables, figures and verdicts that `reproduce` and `tables` write from records."""
