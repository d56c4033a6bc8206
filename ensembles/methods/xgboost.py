"""XGBoost (Chen and Guestrin 2016), through its own package."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt

from ensembles.core.errors import require
from ensembles.methods.base import Training
from ensembles.methods.search import SearchSpace
from ensembles.methods.shared.boosting import BOOSTING_SPACE, Boosting, Trees
from ensembles.methods.shared.outside import as_arrays


class XgboostTrees(Trees):
    file = "xgboost.json"

    def __init__(self) -> None:
        super().__init__()
        self.booster = require("xgboost", "trees").Booster()

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        self.booster.set_param("nthread", torch.get_num_threads())
        return self.booster.inplace_predict(features)

    def leaves(self) -> int:
        return sum(tree.count("leaf=") for tree in self.booster.get_dump())

    def serialise(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    def restore(self, content: bytes) -> None:
        json.loads(content)  # XGBoost's own parser can end the process on a truncated file.
        self.booster.load_model(bytearray(content))


class Xgboost(Boosting):
    trees = XgboostTrees
    search_space: ClassVar[SearchSpace] = {**BOOSTING_SPACE, "method.depth": (2, 3, 4, 6, 8, 12)}

    depth: NonNegativeInt
    """0 is no limit."""
    leaves: NonNegativeInt
    """With a limit, trees grow leaf by leaf. With 0, they grow level by level."""

    def boost(self, parameters: dict[str, Any], training: Training, should_stop: Callable[..., bool]) -> Any:
        import xgboost

        classes = len(training.setup.shape.classes)
        by_classes = {0: ("reg:squarederror", "rmse", "mae"), 2: ("binary:logistic", "logloss", "error")}
        objective, loss, error = by_classes.get(classes, ("multi:softprob", "mlogloss", "merror"))
        parameters = parameters | {
            **({"objective": objective} | ({"num_class": classes} if classes > 2 else {})),
            "eval_metric": [loss, error],
            "tree_method": "hist",
            "grow_policy": "lossguide" if self.leaves else "depthwise",
            "max_depth": self.depth,
            "max_leaves": self.leaves,
        }

        class AfterRound(xgboost.callback.TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                train, valid = evals_log["train"], evals_log["valid"]
                return should_stop(train[loss][-1], valid[loss][-1], valid[error][-1])

        binning = {"max_bin": self.bins, "nthread": parameters["nthread"]}
        train = xgboost.QuantileDMatrix(*as_arrays(training.train), **binning)
        valid = xgboost.QuantileDMatrix(*as_arrays(training.valid), ref=train, **binning)
        watched = [(train, "train"), (valid, "valid")]
        return xgboost.train(
            parameters, train, self.rounds, evals=watched, verbose_eval=False, callbacks=[AfterRound()]
        )

    def first_rounds(self, booster: Any, count: int) -> Any:
        return booster[:count]
