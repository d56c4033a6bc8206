"""A finished run's scores on the parts of its test set, from the predictions that any release has stored."""

from collections.abc import Mapping

import numpy as np

from ensembles.core.errors import reading
from ensembles.core.parts import LazyParts, cut
from ensembles.core.predictions import PART, Predictions, parts_of
from ensembles.core.scoring import ClassScoring, NumberScoring, Scoring, TagScoring
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder


def predictions_to_cut(folder: RunFolder) -> Predictions:
    """A run's predictions for its test rows. If the data have groups or times, they say which part each row is in."""
    test, _ = parts_of(folder.predictions())
    dataset = folder.finished()["config"]["dataset"]
    has_groups = dataset.get("group") not in (None, "none")
    has_times = dataset.get("time") not in (None, "none")
    if test and (has_groups or has_times) and PART not in test:
        # The run has not stored its cut. Files mostly keep a group's rows together, and follow the order of time.
        examples = len(test.get("lengths", test["labels"]))  # A tagger has a length per example, and a label per word.
        test[PART] = cut(examples, times=np.arange(examples))
    return test


def scoring_of(folder: RunFolder, predictions: Predictions) -> Scoring:
    """What scored these predictions of a run, with its thresholds."""
    if "mean" in predictions:
        return NumberScoring()
    description = folder.description()
    with reading(folder.path / DESCRIPTION_FILE):
        if "lengths" in predictions:
            return TagScoring(tuple(description["classes"]))
        calibration = description.get("calibration", {})
        return ClassScoring(calibration.get("shares", ()), calibration.get("factors", ()))


def parts_in(folder: RunFolder, metrics: Mapping[str, float]) -> Mapping[str, list[float]]:
    """The pseudo-values of these test metrics of a run. Nothing is read until one is asked for."""

    def compute(metric: str) -> dict[str, list[float]]:
        test = predictions_to_cut(folder)
        return scoring_of(folder, test).pseudo_values(test, metric)

    return LazyParts(metrics, compute)
