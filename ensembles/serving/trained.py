"""A finished run, ready to use."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self, TextIO

from pydantic import ValidationError

from ensembles.core.console import SECONDS_BETWEEN_LINES, say
from ensembles.core.errors import UserError
from ensembles.serving.examples import from_python
from ensembles.serving.inputs import Chunk, EveryRow, read_input
from ensembles.serving.model import NOTHING_MORE, Allowed, Model, load_model
from ensembles.serving.outputs import write_table, write_tagged
from ensembles.serving.prediction import Answer, answer
from ensembles.store import released
from ensembles.store.owned import OwnFile
from ensembles.store.resources import cache_folder
from ensembles.store.runs import RunFolder, RunRecord

SEPARATORS = {".csv": ",", ".tsv": "\t"}
OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz", ".zip")


@dataclass(frozen=True, repr=False)
class TrainedRun:
    folder: Path
    record: RunRecord
    model: Model

    @classmethod
    def load(
        cls, run: str | Path, device: str = "cpu", data_dir: str | Path | None = None, allowed: Allowed = NOTHING_MORE
    ) -> Self:
        folder = Path(run).expanduser()
        model = load_model(folder, device, data_dir, allowed)
        return cls(folder, RunFolder(folder).finished(), model)

    def __repr__(self) -> str:
        return f"TrainedRun({str(self.folder)!r})"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.shape.classes

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """Of "valid" and of "test"."""
        return self.record["metrics"]

    def predict(self, examples: Any) -> Answer:
        """Takes a data frame, or a list of texts, of sentences, or of images as paths, arrays or PIL images."""
        return answer(self.model, from_python(self.model, examples))

    def predict_file(self, path: str | Path, out: str | Path | None = None, **options: Any) -> int:
        """What `ensembles predict` does, with its options. Returns the number of examples."""
        path = Path(path).expanduser()
        target = None if out is None else self._target(out)
        suffix = target.suffix.lower() if target else ""
        if suffix in OTHER_FORMATS:
            raise UserError(f"Predictions are written as text, not as {suffix}. Name a .csv or .tsv file.")
        if target and target.exists() and path.exists() and target.samefile(path):
            raise UserError(f"{target} is the input. Write the predictions to another file.")
        try:
            reading = EveryRow(**options)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}.") from error
        self.model.check_usable()
        is_tagged = self.model.shape.per_token and suffix not in SEPARATORS
        output = OwnFile(target, cache_folder(), released.is_predictions) if target else None
        # Tagged text looks like anyone's, so an earlier copy may be known only by being equal to the new one.
        if output and not is_tagged:
            output.check()
        answers = self._answers(read_input(self.model, path, reading))
        first = next(answers, None)
        if first is None:
            raise UserError(f"{path} holds no examples.")
        with _writer(output) as file:
            if is_tagged:
                return write_tagged(file, chain([first], answers))
            return write_table(file, chain([first], answers), SEPARATORS.get(suffix, ","))

    def export(self, out: str | Path) -> float:
        """Write the model as ONNX. Returns the largest difference from its own outputs under ONNX Runtime."""
        from ensembles.serving.onnx_model import is_exported, write_onnx

        output = OwnFile(self._target(out), cache_folder(), is_exported)
        output.check()
        return write_onnx(self.model, output)

    def _answers(self, blocks: Iterator[Chunk]) -> Iterator[tuple[Chunk, Answer]]:
        count = 0
        shown = time.monotonic()
        for block in blocks:
            yield block, answer(self.model, block.examples)
            count += len(block.examples)
            if time.monotonic() - shown > SECONDS_BETWEEN_LINES:
                say(f"Predicted {count:,} examples so far")
                shown = time.monotonic()

    def _target(self, out: str | Path) -> Path:
        target = Path(out).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise UserError(f"{out} is not a plain file. Name a file to write.")
        return target


@contextmanager
def _writer(output: OwnFile | None) -> Iterator[TextIO]:
    """The file appears only once it is whole."""
    if output is None:
        yield sys.stdout
        return
    with output.replacing() as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield file
