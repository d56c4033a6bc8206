"""LightGBM (Ke et al. 2017), through its own package."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from ensembles.methods.base import Training
from ensembles.methods.search import SearchSpace
from ensembles.methods.shared.boosting import BOOSTING_SPACE, Boosting, Trees, library, tree_threads
from ensembles.methods.shared.outside import as_arrays, example_weights


class LightgbmTrees(Trees):
    file = "lightgbm.txt"

    def __init__(self) -> None:
        super().__init__()
        library("lightgbm")

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return self.booster.predict(features, num_threads=tree_threads())

    def leaves(self) -> int:
        trees = self.booster.dump_model()["tree_info"]
        return sum(tree["num_leaves"] for tree in trees)

    def margins(self, features: np.ndarray) -> np.ndarray:
        return self.booster.predict(features, raw_score=True, num_threads=1)

    def nodes(self) -> pd.DataFrame:
        names = {"tree_index": "tree", "node_index": "id", "left_child": "low", "right_child": "high"}
        nodes = self.booster.trees_to_dataframe().rename(columns=names)
        features = pd.Index(self.booster.feature_name())
        return nodes.assign(column=features.get_indexer(nodes["split_feature"]))  # A leaf has none, and gets -1.

    def serialise(self) -> bytes:
        return self.booster.model_to_string().encode()

    def restore(self, content: bytes) -> None:
        import lightgbm

        if b"end of parameters" not in content:  # LightGBM's own parser can end the process on a truncated file.
            raise ValueError("its end is missing")
        self.booster = lightgbm.Booster(model_str=content.decode())


class Lightgbm(Boosting):
    trees = LightgbmTrees
    search_space: ClassVar[SearchSpace] = {**BOOSTING_SPACE, "method.leaves": (4, 8, 16, 31, 127, 255)}

    leaves: int = Field(ge=2, le=131072)
    min_leaf_rows: PositiveInt

    def boost(self, parameters: dict[str, Any], training: Training, should_stop: Callable[..., bool]) -> Any:
        import lightgbm

        classes = len(training.setup.shape.classes)
        parameters = dict(parameters)
        if classes == 0:  # The target is a number.
            parameters["objective"] = "regression"
            loss = "rmse"
            error = "rmse"
        elif classes == 2:
            parameters["objective"] = "binary"
            loss = "binary_logloss"
            error = "binary_error"
        else:
            parameters["objective"] = "multiclass"
            parameters["num_class"] = classes
            loss = "multi_logloss"
            error = "multi_error"
        parameters |= {
            "metric": [loss, error],
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf_rows,
            "bagging_freq": 1,  # Without it, the share of rows is ignored.
            "deterministic": True,
            "force_col_wise": True,  # Otherwise a timing test chooses how histograms are summed.
            "verbosity": -1,
        }

        train_weights = example_weights(training, training.train)
        train = lightgbm.Dataset(*as_arrays(training.train), weight=train_weights, params=parameters)
        booster = lightgbm.Booster(parameters, train)
        valid_weights = example_weights(training, training.valid)
        valid = train.create_valid(*as_arrays(training.valid), weight=valid_weights, params=parameters)
        booster.add_valid(valid, "valid")
        for _ in range(self.rounds):
            booster.update()
            on_train = {metric: value for _, metric, value, *_ in booster.eval_train()}
            on_valid = {metric: value for _, metric, value, *_ in booster.eval_valid()}
            if should_stop(on_train[loss], on_valid[loss], on_valid[error]):
                break
        return booster

    def first_rounds(self, booster: Any, count: int) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=count))
