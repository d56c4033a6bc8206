"""The only part that knows Hydra: it composes settings from YAML files and overrides, and checks them."""
