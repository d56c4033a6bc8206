"""Predictions that were made elsewhere: finding them, reading them, and refusing those that cannot be compared."""
