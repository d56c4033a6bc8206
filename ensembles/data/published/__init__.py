"""The papers' data sets, and the small ones that are bundled or generated."""
