"""The only part that knows Hydra: it composes settings from YAML files and overrides, and checks them."""

from ensembles.core.aliases import forwarding

__getattr__ = forwarding(__name__)
