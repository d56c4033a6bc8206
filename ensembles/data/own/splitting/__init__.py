"""Splits of the user's data that do not flatter a model: by copies, by groups and by time."""
