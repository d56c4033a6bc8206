"""Which settings a method would take and then make no use of."""

from typing import Any

from ensembles.methods.base import Candidate

USED_WITHOUT_A_NETWORK = ("train.class_weight", "train.threshold", "train.select")
METHOD_FIELDS = {"K": "K", "loss": "loss", "gate_encoder": "encoder"}
"""A method takes each of these top-level settings by having this field."""


def is_ignored(run: Candidate, key: str, value: Any) -> bool:
    """Whether a run's method ignores the setting with this dotted key. A blend uses what any of its methods does."""
    method = run.method
    for candidate in method.others():
        if not is_ignored(candidate, key, value):
            return False
    family, _, name = key.partition(".")
    if key == "K" and value == run.K:
        return False  # A single model does have one member.
    if family in METHOD_FIELDS:
        return METHOD_FIELDS[family] not in type(method).model_fields
    if family not in ("train", "backbone", "precision", "compile"):
        return False
    if not method.neural:
        return key not in USED_WITHOUT_A_NETWORK
    if family == "train":
        # A method ignores a setting of the recipe if it puts a value of its own in its place.
        asked = run.train.replace(**{name: value})
        used = method.recipe(asked)
        return getattr(used, name) != getattr(asked, name)
    return False
