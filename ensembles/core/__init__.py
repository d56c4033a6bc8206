"""What every part uses: the base class of settings, batches, seeds, metrics and errors."""
