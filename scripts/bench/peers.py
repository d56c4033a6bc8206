"""Other libraries' learners for tables, at their defaults. Each returns a function that predicts a frame's rows."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ensembles.core.errors import UserError, missing_extra

Predictor = Callable[[pd.DataFrame], np.ndarray]
"""It gives probabilities [N, C], or numbers [N]."""


@dataclass(frozen=True)
class Fold:
    """All that a learner may see: the rows that are not tested on. Columns of text have the type `category`."""

    features: pd.DataFrame
    labels: np.ndarray
    is_valid: np.ndarray
    """Which of the rows our methods validate on."""
    regression: bool
    seed: int

    def predictor(self, model: Any) -> Predictor:
        return model.predict if self.regression else model.predict_proba


def lightgbm(fold: Fold) -> Predictor:
    """By default it does not stop early, so it trains on the validation rows too."""
    package = _imported("lightgbm")
    learner = package.LGBMRegressor if fold.regression else package.LGBMClassifier
    model = learner(random_state=fold.seed, n_jobs=torch.get_num_threads(), verbosity=-1)
    return fold.predictor(model.fit(fold.features, fold.labels))


def hist_gradient_boosting(fold: Fold) -> Predictor:
    """It gets the validation rows too, and holds out its own if it wants any."""
    learner = HistGradientBoostingRegressor if fold.regression else HistGradientBoostingClassifier
    model = learner(random_state=fold.seed)
    return fold.predictor(model.fit(fold.features, fold.labels))


def realmlp(fold: Fold) -> Predictor:
    """It takes no missing numbers, so each gets the training rows' median and a flag.

    Its defaults aim at accuracy. For classes it is set as its authors advise for the NLL: no label smoothing, and the
    epoch chosen by cross-entropy.
    """
    package = _imported("pytabkit")
    train = fold.features[~fold.is_valid]
    numbers = train.select_dtypes("number")
    medians = numbers.median()
    incomplete_columns = numbers.columns[numbers.isna().any()]

    def filled(rows: pd.DataFrame) -> pd.DataFrame:
        is_missing = rows[incomplete_columns].isna()
        flags = is_missing.astype(float).add_suffix(" is missing")
        return rows.fillna(medians).join(flags)

    shared = {"random_state": fold.seed, "n_threads": torch.get_num_threads(), "device": "cpu"}
    if fold.regression:
        model = package.RealMLP_TD_Regressor(**shared)
    else:
        model = package.RealMLP_TD_Classifier(**shared, use_ls=False, val_metric_name="cross_entropy")
    valid = fold.features[fold.is_valid]
    train_labels = fold.labels[~fold.is_valid]
    valid_labels = fold.labels[fold.is_valid]
    model.fit(filled(train), train_labels, X_val=filled(valid), y_val=valid_labels)
    predict = fold.predictor(model)
    return lambda rows: predict(filled(rows))


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UserError(missing_extra(name, "peers")) from error


PEERS = {"LightGBM": lightgbm, "HistGradientBoosting": hist_gradient_boosting, "RealMLP": realmlp}
