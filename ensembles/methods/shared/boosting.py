"""The code that XGBoost and LightGBM share: common options, early stopping, and a booster wrapped as an ensemble."""

import math
import sys
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from threadpoolctl import threadpool_limits

from ensembles.core.console import Progress, progress, warn
from ensembles.core.errors import Diverged, UserError, reading, require
from ensembles.core.examples import Inputs
from ensembles.core.metric_table import sign
from ensembles.core.seeding import derive
from ensembles.methods.base import ALL_TASKS, BY_THE_LOSS, Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.forest import Forest
from ensembles.methods.shared.outside import OutsideLearner, log_pass
from ensembles.store.atomic import write_bytes
from ensembles.tasks.base import Vote, Votes
from ensembles.tasks.regression import point_vote

ROWS_TO_JUDGE = 10_000
"""At most this many training rows are predicted, to see whether the trees tell any apart."""
LENGTHS_TO_TRY = 20
"""How many numbers of rounds are scored, where another metric than the loss chooses among them."""
SMALLEST_RMSE = 1e-12
"""On the standardised scale. It keeps the NLL of a perfect fit finite."""
Fraction = Annotated[float, Field(gt=0, le=1)]
BOOSTING_SPACE: SearchSpace = {
    "method.lr": LogUniform(0.01, 0.3),
    "method.l2": LogUniform(1e-3, 100),
    "method.min_hessian": LogUniform(1e-3, 100),
    "method.row_share": (0.6, 0.8, 1.0),
    "method.column_share": (0.4, 0.6, 0.8, 1.0),
}


SECOND_OPENMP = sys.platform == "darwin"
"""On macOS both libraries load another OpenMP than torch's, which crashes as soon as it starts threads."""


def library(name: str) -> ModuleType:
    """Import a tree library. Where its threads would crash, limit it to one, even in calls with no such option."""
    module = require(name, "trees")
    if SECOND_OPENMP:
        torch_threads = torch.get_num_threads()
        threadpool_limits(1, "openmp")  # This limits every OpenMP in the process, so torch gets its threads back.
        torch.set_num_threads(torch_threads)
    return module


def tree_threads() -> int:
    return 1 if SECOND_OPENMP else torch.get_num_threads()


class Trees(Ensemble):
    """A library's booster, as an ensemble of one member. It runs on the CPU."""

    file: ClassVar[str]
    booster: Any = None
    features = 0
    numeric = False
    """Whether the trees predict a number, and not a class."""

    @abstractmethod
    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """The class probabilities [B, C]. With two classes, the second one's [B], and for regression the values [B]."""

    @abstractmethod
    def leaves(self) -> int: ...

    @abstractmethod
    def serialise(self) -> bytes:
        """The booster in the library's own format."""

    @abstractmethod
    def restore(self, content: bytes) -> None: ...

    def margins(self, features: np.ndarray) -> np.ndarray:
        """For exporting: the raw scores, before the sigmoid or softmax that gives `probabilities`."""
        raise UserError("These trees cannot be exported. Use `ensembles predict`.")

    def nodes(self) -> pd.DataFrame:
        """For exporting: the table of nodes that `Forest` takes."""
        raise UserError("These trees cannot be exported. Use `ensembles predict`.")

    def exportable(self) -> Ensemble:
        zeros = np.zeros((1, self.features), np.float32)
        library_margins = torch.tensor(self.margins(zeros)).flatten()
        forest = Forest(self.nodes(), len(library_margins), self.numeric)
        # A booster adds a constant that is in no tree. On any row, that is its margin less the sum of the leaves.
        leaf_sums = forest.margins(torch.zeros(1, self.features))[0]
        forest.offset.copy_(library_margins - leaf_sums)
        return forest

    def forward(self, inputs: Inputs) -> Votes:
        x = inputs["x"]
        outputs = self.probabilities(x.cpu().numpy())
        if self.numeric:
            vote = point_vote(x.new_tensor(outputs))
        else:
            if outputs.ndim == 1:  # The second of two classes' probabilities.
                outputs = np.stack([1 - outputs, outputs], axis=1)
            vote = Vote(x.new_tensor(outputs))
        return Votes.stack([vote])

    def parameter_counts(self) -> dict[str, int]:
        return {"trainable": self.leaves(), "frozen": 0}

    def save(self, folder: Path) -> None:
        write_bytes(folder / self.file, self.serialise())

    def load(self, folder: Path) -> None:
        with reading(folder / self.file):
            self.restore((folder / self.file).read_bytes())


class Rounds:
    """Follows the boosting rounds: logs each one, remembers the best on validation data, and says when to stop."""

    def __init__(self, method: "Boosting", training: Training, bar: Progress) -> None:
        self.method = method
        self.training = training
        self.bar = bar
        self.done = 0
        self.best = 0
        """The round with the lowest validation loss, counted from 1."""
        self.best_loss = math.inf

    def should_stop(self, train_loss: float, valid_loss: float, valid_error: float) -> bool:
        """Log a round, and return whether the patience has run out. Call this once after each round.

        The loss is the NLL or, for numbers, the standardised target's RMSE. Then `valid_error` is not used.
        """
        self.done += 1
        self.training.trainer.check_time()
        if not math.isfinite(train_loss + valid_loss):
            raise Diverged(f"The loss is not finite after round {self.done}. Lower method.lr, or raise method.l2.")
        scale = self.training.setup.shape.target
        if scale:
            # The NLL of normal errors that all have the same variance.
            rmse = max(valid_loss, SMALLEST_RMSE) * scale.sd
            valid = {"nll": math.log(rmse * math.sqrt(2 * math.pi * math.e))}
        else:
            valid = {"accuracy": 1 - float(valid_error), "nll": float(valid_loss)}
        log_pass(self.training, "boosting", self.done, self.method.lr, float(train_loss), valid)
        if valid_loss < self.best_loss:
            self.best = self.done
            self.best_loss = valid_loss
        self.bar.note = f"round {self.done}/{self.method.rounds}, valid nll {valid['nll']:.4f}"
        self.bar.advance()
        if self.method.patience is None:
            return False
        return self.done - self.best >= self.method.patience


class Boosting(OutsideLearner[Trees]):
    tasks = ALL_TASKS
    trees: ClassVar[type[Trees]]

    rounds: PositiveInt
    patience: PositiveInt | None
    """Stop after this many rounds without a lower validation NLL. The best round is kept in any case."""
    lr: PositiveFloat
    row_share: Fraction
    column_share: Fraction
    """The share of the columns that each tree sees, as `row_share` is the share of the rows."""
    l2: NonNegativeFloat
    bins: int = Field(ge=2)
    min_hessian: NonNegativeFloat
    """The least sum of second derivatives in a leaf."""
    min_hessian_rows: PositiveInt | None = None
    """The number of training rows that `min_hessian` is meant for. With fewer, it shrinks in proportion."""

    @abstractmethod
    def boost(self, parameters: dict[str, Any], training: Training, should_stop: Callable[..., bool]) -> Any:
        """The library's booster, after all the rounds that `should_stop` allowed."""

    @abstractmethod
    def first_rounds(self, booster: Any, count: int) -> Any: ...

    def build(self, setup: Setup) -> Trees:
        ensemble = self.trees()
        ensemble.features = setup.shape.size[0]
        ensemble.numeric = setup.shape.target is not None
        return ensemble

    def fit(self, ensemble: Trees, training: Training) -> None:
        parameters = self._common_parameters(training)
        with progress(self.name, self.rounds) as bar:
            rounds = Rounds(self, training, bar)
            booster = self.boost(parameters, training, rounds.should_stop)
        length = self._best_length(ensemble, booster, rounds, training)
        ensemble.booster = self.first_rounds(booster, length)
        self._warn_if_constant(ensemble, training)

    def _common_parameters(self, training: Training) -> dict[str, Any]:
        """The options under the names that both libraries know."""
        min_hessian = self.min_hessian
        if self.min_hessian_rows:
            min_hessian *= min(len(training.train) / self.min_hessian_rows, 1)
        # Whole columns, to the nearest. XGBoost rounds down, which would leave a tree one of the checkerboard's two.
        columns = training.setup.shape.size[0]
        columns_per_tree = round(self.column_share * columns)
        # A quarter of a column more gives that count whether a library rounds down or to the nearest.
        column_share = min((columns_per_tree + 0.25) / columns, 1)
        return {
            "learning_rate": self.lr,
            "subsample": self.row_share,
            "colsample_bytree": column_share,
            "reg_lambda": self.l2,
            "max_bin": self.bins,
            "min_child_weight": min_hessian,
            "seed": derive(training.setup.seed, "trees") % 2**31,
            "nthread": tree_threads(),
        }

    def _warn_if_constant(self, ensemble: Trees, training: Training) -> None:
        rows = len(training.train)
        stride = math.ceil(rows / ROWS_TO_JUDGE)
        sample = training.train.batch(np.arange(0, rows, stride))
        predictions = ensemble.probabilities(sample.inputs["x"].cpu().numpy())
        ranges = np.ptp(predictions, axis=0)
        if ranges.max() == 0:
            warn(
                f"No tree has split the {rows:,} training rows, so {self.name} gives every row the same "
                "answer. With few rows, lower method.min_hessian, and for LightGBM method.min_leaf_rows."
            )

    def _best_length(self, ensemble: Trees, booster: Any, rounds: Rounds, training: Training) -> int:
        """The number of rounds to keep. The loss chooses among all of them, and any other metric among a few."""
        metric = training.recipe.select
        if metric in BY_THE_LOSS:
            return rounds.best

        def quality(count: int) -> float:
            ensemble.booster = self.first_rounds(booster, count)
            scores = training.progress(ensemble, metric)
            return sign(metric) * scores[metric]

        lengths = np.geomspace(1, rounds.done, LENGTHS_TO_TRY).round().astype(int)
        # The round of the lowest loss comes first, and so wins a tie.
        candidates = [rounds.best, *np.unique(lengths).tolist()]
        return max(candidates, key=quality)
