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
"""A candidate may set these for itself. The rest, such as the data and the seed, must be the blend's."""
ComposeCandidate = Callable[[Sequence[str], Sequence[str]], dict[str, Any]]
"""Such a function gets all of a candidate's overrides, and then those that are its own, and returns its settings."""


def with_candidates(values: dict[str, Any], overrides: Sequence[str], compose: ComposeCandidate) -> dict[str, Any]:
    """These settings, with all the settings of each method in `method.among`, if that is a key."""
    method = values.get("method")
    if not isinstance(method, Mapping) or "among" not in method:
        return values
    among = method["among"]
    if isinstance(among, str):
        among = [among]
    entries = among
    if among is None:
        entries = _usual_methods(values)

    shared_overrides = [word for word in overrides if family_of(word) != "method"]
    candidates = []
    for entry in entries:
        name, own_overrides = _parse_entry(entry, blend_name=method["name"])
        all_overrides = [*shared_overrides, f"method={name}", *own_overrides]
        candidate = compose(all_overrides, own_overrides)
        if candidate["dataset"] != values["dataset"]:
            raise UserError(f"In method.among, {entry!r} prepares the data in another way than the blend does.")
        candidates.append(candidate)
    if not candidates:
        raise UserError("method.among names no method. Give some, as in method.among=[lightgbm,tabm].")
    blend = {**method, "among": among, "candidates": candidates}
    return values | {"method": blend}


def _usual_methods(values: Mapping[str, Any]) -> list[str]:
    dataset_class = locate(values["dataset"]["_target_"], Component)
    names = USUAL["table"] if dataset_class.kind == "table" else USUAL["other"]
    return [name for name in names if installed(name)]


def _parse_entry(entry: Any, blend_name: str) -> tuple[str, list[str]]:
    """An entry of `method.among`, such as "deep_ensemble K=3", as a method's name and its own overrides."""
    refusal = f"In method.among, {entry!r} should be another method, with no overrides but its own."
    parts = words(str(entry))
    if not parts or parts[0] == blend_name:
        raise UserError(refusal)
    name, *own_overrides = parts
    if any(family_of(word) not in OWN_TO_A_CANDIDATE for word in own_overrides):
        raise UserError(refusal)
    return name, own_overrides
