"""The settings of the runs that a blend chooses among, which are what the same command gives for each method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ensembles.config.overrides import family_of, words
from ensembles.core.choices import installed
from ensembles.core.component import Component, locate
from ensembles.core.errors import UserError

USUAL = {
    "table": ("deep_ensemble", "lightgbm", "xgboost", "logistic", "linear"),
    "other": ("single", "deep_ensemble", "snapshot", "swa"),
}
"""A blend that names no methods takes those of these that are installed and that suit the task."""
OWN_TO_A_CANDIDATE = ("K", "method", "backbone", "train", "loss", "gate_encoder")


def with_candidates(
    values: dict[str, Any], overrides: Sequence[str], compose: Callable[[Sequence[str], Sequence[str]], dict[str, Any]]
) -> dict[str, Any]:
    """These settings, with all the settings of each method in `method.among`, if that is a key.

    `compose` gets all of a candidate's overrides, and then those of them that are its own.
    """
    method = values.get("method")
    if not isinstance(method, Mapping) or "among" not in method:
        return values
    named = among = [method["among"]] if isinstance(method["among"], str) else method["among"]
    if among is None:
        kind = locate(values["dataset"]["_target_"], Component).kind
        among = list(filter(installed, USUAL["table" if kind == "table" else "other"]))
    shared, candidates = [word for word in overrides if family_of(word) != "method"], []
    for entry in among:
        name, *own = words(str(entry)) or [""]
        if name in ("", method["name"]) or any(family_of(word) not in OWN_TO_A_CANDIDATE for word in own):
            raise UserError(f"In method.among, {entry!r} should be another method, with no overrides but its own.")
        found = compose([*shared, f"method={name}", *own], own)
        if found["dataset"] != values["dataset"]:
            raise UserError(f"In method.among, {entry!r} prepares the data in another way than the blend does.")
        candidates.append(found)
    if not candidates:
        raise UserError("method.among names no method. Give some, as in method.among=[lightgbm,tabm].")
    return values | {"method": {**method, "among": named, "candidates": candidates}}
