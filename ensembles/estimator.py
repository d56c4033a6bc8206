"""Any method for tables as a scikit-learn classifier or regressor."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ensembles.config.check import configure
from ensembles.config.ignored import METHOD_FIELDS, is_ignored
from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.core.nested import dotted
from ensembles.core.seeding import private_randomness
from ensembles.data.base import Corpus, Rows
from ensembles.data.own.base import OwnCorpus
from ensembles.data.own.labels import are_declared_missing, may_be_missing, missing_by_their_look, refuse_sentinels
from ensembles.data.own.splitting.splits import Splitter
from ensembles.data.own.table import OwnTable
from ensembles.data.readers.cells import Words
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.inference import NO_SENTINELS, infer_schema
from ensembles.data.readers.numerals import Numerals
from ensembles.data.readers.sheets import Sheet
from ensembles.experiments.leases import leased
from ensembles.run import Run
from ensembles.serving.model import Model
from ensembles.serving.pickling import packed, unpacked
from ensembles.serving.prediction import NumericPrediction, Prediction
from ensembles.serving.tables import from_frame
from ensembles.settings import RunConfig
from ensembles.store.migrate import current_conventions, provide_pickled_names
from ensembles.store.resources import Resources
from ensembles.store.user_code import Code, require_imported_as_saved
from ensembles.training.devices import resolve_device

provide_pickled_names()

PARAMETERS = {"K": "K", "train.epochs": "epochs", "train.batch_size": "batch_size", "train.lr": "lr"}
"""These settings have a parameter of their own, which may be None."""
SET_BY_PARAMETERS = {
    "method": "method",
    "seed": "random_state",
    "device": "device",
    "dataset.valid_share": "valid_share",
}
FOR_FILES = (
    *("dataset", "dataset.path", "dataset.valid_path", "dataset.test_path", "dataset.test_share", "dataset.target"),
    *("dataset.separator", "dataset.encoding", "dataset.sheet", "dataset.header", "dataset.multiline"),
    *("dataset.classes", "dataset.blank_label", "runs_dir", "force", "refit"),
)
"""An estimator reads no file and keeps no run, so these settings mean nothing to it."""


class InMemory(OwnTable):
    """Testing is left to the caller, so no rows are set aside for it."""

    def split(self, corpus: Corpus, seed: int) -> Rows:
        if self.named_for_splits or self.folds:
            raise UserError(
                "An estimator takes no dataset.group, dataset.time or dataset.folds. Test it with scikit-learn's "
                "splitters, or use ensembles.train."
            )
        splitter = Splitter(corpus.labels, corpus.groups, times=None)
        rows = np.arange(len(corpus.raw))
        spare = 1  # A group of copies must remain for training.
        train, valid = splitter.hold_out(rows, self.valid_share, spare, seed, "valid")
        return {"train": train, "valid": valid, "test": valid}

    def doubts(self, corpus: Corpus, rows: Rows) -> list[str]:
        return []

    def typed(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Conventions]:
        """The values of every column, and how they were read."""
        sheet = Sheet("X", table)
        declared = self.declared(sheet)
        coded = {str(name): "category" for name, column in table.items() if _holds_codes(column)}
        roles = coded | dict(declared.roles)  # The user's settings overrule a dtype.
        inferred = infer_schema(sheet, replace(declared, roles=roles, every_column=True))
        if not inferred.schema.columns:
            raise UserError("dataset.drop leaves no column to learn from.")
        conventions = Conventions.of_settings(self).replace(inputs=inferred.schema)
        return inferred.schema.table(inferred.parsed, inferred.known), conventions


def _holds_codes(column: pd.Series) -> bool:
    """The dtype `category` declares codes to be categories, but fractions are no codes."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    numerals = Numerals("X", column)
    if not numerals.marks:
        return True
    fractions = numerals.values().dropna().mod(1)
    return not fractions.any()


class TableEstimator(BaseEstimator):
    """Trains as `dataset=csv` does, in memory and on every column. It writes no file.

    A data frame's columns are typed as a file's are, and whole numbers of the dtype `category` are categories.

    Parameters
    ----------
    method : the name of any method that works on tables.
    K, epochs, batch_size, lr : None takes the recipe's value. A method refuses any that it would ignore.
    valid_share : the share of the rows on which the best epoch is chosen, and on which intervals are calibrated.
    settings : any other settings by their dotted names, such as {"backbone.width": 64}.
    device : auto, cpu, cuda, cuda:N or mps.
    random_state : the seed. None draws one from NumPy's global generator.
    """

    model_: Model
    _code: Code
    """The user's own code, if any, as it was when the model was fitted."""

    def __init__(
        self,
        method: str = "sane",
        *,
        K: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        lr: float | None = None,
        valid_share: float = 0.125,
        settings: Mapping[str, Any] | None = None,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.K = K
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.valid_share = valid_share
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = packed(self.model_, state.pop("_code", {}))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = state.get("model_")
        if isinstance(stored, Model):  # Format 1 holds the model itself.
            former_fields = vars(stored.conventions)  # Unpickling has put them into today's class unchecked.
            conventions = Conventions.model_validate(current_conventions(former_fields))
            state = state | {"model_": replace(stored, conventions=conventions)}
        elif stored is not None:
            with _as_value_error():
                model = _precise(unpacked(stored, state["device"]))
            state = state | {"model_": model, "_code": stored["code"]}
        super().__setstate__(state)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        # scikit-learn's check would turn a data frame into numbers. An empty one is left to it, to be refused.
        is_frame = isinstance(X, pd.DataFrame) and X.size > 0
        values = validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False)
        # A name can tell what a column holds, and messages and settings need it. An array's columns go by position.
        numbered = [f"x{column}" for column in range(values.shape[1])]
        if reset:
            self._columns = list(getattr(self, "feature_names_in_", numbered))
        names = getattr(self, "_columns", numbered)  # A pickle of format 1 has none.
        table = pd.DataFrame(values).set_axis(names, axis=1)
        return table.set_axis(pd.RangeIndex(len(table), name="row"))

    def _examples(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return from_frame(self.model_, self._table(X, reset=False), report=warnings.warn)

    def _given_settings(self) -> dict[str, Any]:
        """The settings that the user has chosen, by their dotted keys."""
        given = dotted(self.settings or {})
        for key in given:
            if key in SET_BY_PARAMETERS:
                raise UserError(f"Take {key} out of settings, and use the parameter {SET_BY_PARAMETERS[key]}.")
            if key in FOR_FILES:
                raise UserError(f"An estimator ignores {key}. Take it out of settings, or use ensembles.train.")
        for key, parameter in PARAMETERS.items():
            value = getattr(self, parameter)
            if value is None:
                continue
            given.setdefault(key, value)
            if given[key] != value:
                raise UserError(f"{parameter}={value} contradicts the setting {key}={given[key]}. Leave one out.")
        return given

    def _refuse_ignored(self, config: RunConfig, given: Mapping[str, Any]) -> None:
        """A search over a setting without effect would look like a search, and find nothing."""
        ignored = [PARAMETERS.get(key, key) for key, value in given.items() if is_ignored(config, key, value)]
        if not ignored:
            return
        message = f"The method {self.method} ignores {', '.join(ignored)}. Leave that out."
        common = ("name", *METHOD_FIELDS.values())
        own = [f"method.{name}" for name in type(config.method).model_fields if name not in common]
        if own:
            message += f" Its own settings are: {', '.join(own)}."
        raise UserError(message)

    def _labelled(self, table: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows whose label is not among `dataset.missing`. Any other code for a missing label is refused."""
        declared = self._given_settings().get("dataset.missing", ())
        missing = tuple(map(str, np.atleast_1d(declared)))
        if missing == NO_SENTINELS:
            return table, y
        column = pd.Series(y, table.index, name="y")
        if missing:
            is_declared = are_declared_missing(Words(column), missing)
            column = column[~is_declared]
        if column.empty:
            raise UserError("dataset.missing leaves no row with a label.")
        if column.dtype.kind in "iuf":
            refuse_sentinels("y", column, column.to_numpy(float))
        else:
            doubtful = missing_by_their_look(Words(column))
            if len(doubtful):
                raise may_be_missing("y", doubtful, [str(label) for label in doubtful.unique()])
        return table.loc[column.index], y[column.index]

    def _trained(self, table: pd.DataFrame, labels: np.ndarray, classes: tuple[str, ...]) -> Model:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        given = self._given_settings()
        settings = given | {"method": self.method, "seed": seed, "device": self.device, "dataset": "csv"}
        settings |= {"dataset._target_": f"{__name__}.InMemory", "dataset.valid_share": self.valid_share}
        with private_randomness(), leased(configure((), settings)) as config:
            if "oracle" in config.method.marks:
                raise UserError(f"{self.method} is an oracle: it needs the true labels, so it cannot predict.")
            assert isinstance(config.dataset, InMemory)
            typed, conventions = config.dataset.typed(table)
            corpus = config.dataset.with_copies_together(OwnCorpus(Raw(typed), labels, classes))
            config = config.for_task(config.dataset.task_of(classes))
            self._refuse_ignored(config, given)
            resources = Resources(Path(config.data_dir), resolve_device(config.device))
            run = Run(config, resources, corpus, pretrained=[])
            require_imported_as_saved(run.code)
            data, ensemble, training, _ = run.prepare(run.trainer())
            with tempfile.TemporaryDirectory() as scratch:  # For the runs that a blend chooses among.
                in_scratch = replace(run, config=config.replace(runs_dir=scratch))
                others = [other.unless_diverged() for other in in_scratch.others]
                config.method.fit(ensemble, replace(training, finished=others))
            calibration = training.calibration(ensemble)
        self._code = run.code
        model = Model(
            config,
            data.shape,
            data.preprocessor,
            ensemble,
            run.resources,
            checksums={},
            conventions=conventions,
            calibration=calibration,
        )
        return _precise(model)


def _precise(model: Model) -> Model:
    """The model, in float64 if it is on a CPU. In float32, a row's last digits depend on the rows beside it."""
    if model.resources.device.type != "cpu":
        return model
    return replace(model, ensemble=model.ensemble.double(), in_float64=True)


@contextmanager
def _as_value_error() -> Iterator[None]:
    """scikit-learn's callers expect bad input to raise a ValueError."""
    try:
        yield
    except UserError as error:
        raise ValueError(str(error)) from error


class EnsembleClassifier(ClassifierMixin, TableEstimator):
    __module__ = "ensembles"  # A pickle then has the public name.
    __doc__ = TableEstimator.__doc__

    @_as_value_error()
    def fit(self, X: Any, y: Any) -> Self:
        y = column_or_1d(validate_data(self, y=y), warn=True)
        table = self._table(X, reset=True)
        check_consistent_length(table, y)
        check_classification_targets(y)
        table, y = self._labelled(table, y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes[0]!r}, and a classifier needs at least two.")
        self.model_ = self._trained(table, labels, tuple(map(str, classes)))
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest classes, unless the setting `train.threshold` or `train.select` has asked for a threshold."""
        found = self.predict_members(X)
        positions = pd.Index(found.classes).get_indexer(found.labels)
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> np.ndarray:
        probs = self.predict_members(X).probs.astype(np.float64)
        return probs / probs.sum(1, keepdims=True)

    @_as_value_error()
    def predict_members(self, X: Any) -> Prediction:
        """The prediction with each member's probabilities and weight, and the uncertainty that they imply."""
        table = self._examples(X)
        return Prediction.of(self.model_, table, self.model_.predict(table))


class EnsembleRegressor(RegressorMixin, TableEstimator):
    __module__ = "ensembles"  # A pickle then has the public name.
    __doc__ = TableEstimator.__doc__

    @_as_value_error()
    def fit(self, X: Any, y: Any) -> Self:
        y = column_or_1d(validate_data(self, y=y, y_numeric=True), dtype=np.float64, warn=True)
        table = self._table(X, reset=True)
        check_consistent_length(table, y)
        table, y = self._labelled(table, y)
        if np.ptp(y) == 0:
            raise ValueError(f"y is {y[0]:g} in all its {len(y)} samples, so there is nothing to predict.")
        self.model_ = self._trained(table, y, classes=())
        return self

    def predict(self, X: Any, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The predicted numbers [N] and, if asked for, their standard deviations."""
        found = self.predict_members(X)
        if return_std:
            return found.mean, found.sd
        return found.mean

    def predict_interval(self, X: Any) -> np.ndarray:
        """The lower and the upper end of each row's 90% interval, with the shape [N, 2]."""
        found = self.predict_members(X)
        return np.stack((found.lower, found.upper), axis=1)

    @_as_value_error()
    def predict_members(self, X: Any) -> NumericPrediction:
        """The prediction with each member's mean, variance and weight."""
        table = self._examples(X)
        return NumericPrediction.of(self.model_, table, self.model_.predict(table))
