"""Train and compare neural ensembles."""

import importlib
from typing import TYPE_CHECKING, Any

from ensembles.core.version import __version__ as __version__

if TYPE_CHECKING:
    from ensembles.api import load, splits, train
    from ensembles.core.errors import UserError
    from ensembles.estimator import EnsembleClassifier, EnsembleRegressor
    from ensembles.report.judgement.result import judge
    from ensembles.serving.prediction import NumericPrediction, Prediction
    from ensembles.serving.trained import TrainedRun

__all__ = [
    "EnsembleClassifier",
    "EnsembleRegressor",
    "NumericPrediction",
    "Prediction",
    "TrainedRun",
    "UserError",
    "judge",
    "load",
    "splits",
    "train",
]

_MODULES = {
    "EnsembleClassifier": "estimator",
    "EnsembleRegressor": "estimator",
    "NumericPrediction": "serving.prediction",
    "Prediction": "serving.prediction",
    "TrainedRun": "serving.trained",
    "UserError": "core.errors",
    "judge": "report.judgement.result",
    "load": "api",
    "splits": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    """torch takes seconds to import, so it waits until one of these names is used."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
