"""The building blocks that several methods use."""
