"""Reports read stored runs and never train."""
