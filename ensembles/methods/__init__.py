"""One file per method, with its module and its loss."""
