"""XGBoost (Chen and Guestrin 2016), through its own package."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from ensembles.methods.base import Training
from ensembles.methods.search import SearchSpace
from ensembles.methods.shared.boosting import BOOSTING_SPACE, Boosting, Trees, library, tree_threads
from ensembles.methods.shared.outside import as_arrays, example_weights

ROUNDING = 2 * float(np.finfo(np.float32).eps)
"""How far rounding may move a feature, as a share of its magnitude."""
LEAST_MAGNITUDE = 0.1
"""A split nearer to zero gets the same margin for rounding as one of this magnitude."""


class XgboostTrees(Trees):
    file = "xgboost.json"

    def __init__(self) -> None:
        super().__init__()
        self.booster = library("xgboost").Booster()

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        self.booster.set_param("nthread", tree_threads())
        return self.booster.inplace_predict(features)

    def leaves(self) -> int:
        return sum(tree.count("leaf=") for tree in self.booster.get_dump())

    def margins(self, features: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(features, predict_type="margin")

    def nodes(self) -> pd.DataFrame:
        """XGBoost splits at a value that occurs in the training rows, and sends that value to the node `high`.

        Each threshold here lies a little below its split, so that a rounding error cannot send the value to `low`.
        """
        names = {"Tree": "tree", "ID": "id", "Yes": "low", "No": "high", "Gain": "value"}
        nodes = self.booster.trees_to_dataframe().rename(columns=names)
        splits = nodes["Split"].astype(np.float32).astype(float)
        margin = ROUNDING * splits.abs().clip(lower=LEAST_MAGNITUDE)
        features = pd.Index([f"f{number}" for number in range(self.booster.num_features())])
        column = features.get_indexer(nodes["Feature"])  # A leaf has none, and gets -1.
        return nodes.assign(column=column, threshold=splits - margin)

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
        parameters = dict(parameters)
        if classes == 0:  # The target is a number.
            parameters["objective"] = "reg:squarederror"
            loss = "rmse"
            error = "mae"
        elif classes == 2:
            parameters["objective"] = "binary:logistic"
            loss = "logloss"
            error = "error"
        else:
            parameters["objective"] = "multi:softprob"
            parameters["num_class"] = classes
            loss = "mlogloss"
            error = "merror"
        parameters |= {
            "eval_metric": [loss, error],
            "tree_method": "hist",
            "grow_policy": "lossguide" if self.leaves else "depthwise",
            "max_depth": self.depth,
            "max_leaves": self.leaves,
        }

        class AfterRound(xgboost.callback.TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                on_train = evals_log["train"]
                on_valid = evals_log["valid"]
                return should_stop(on_train[loss][-1], on_valid[loss][-1], on_valid[error][-1])

        binning = {"max_bin": self.bins, "nthread": parameters["nthread"]}
        train_weights = example_weights(training, training.train)
        valid_weights = example_weights(training, training.valid)
        train = xgboost.QuantileDMatrix(*as_arrays(training.train), weight=train_weights, **binning)
        valid = xgboost.QuantileDMatrix(*as_arrays(training.valid), weight=valid_weights, ref=train, **binning)
        watched = [(train, "train"), (valid, "valid")]
        return xgboost.train(
            parameters, train, self.rounds, evals=watched, verbose_eval=False, callbacks=[AfterRound()]
        )

    def first_rounds(self, booster: Any, count: int) -> Any:
        return booster[:count]
