"""Data sets. This folder has what all share: the base class, and each kind of input as tensors."""
