"""The ranking of methods that `compare` and `report` write."""
