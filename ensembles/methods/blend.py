"""A blend: greedy selection among other methods' finished runs, on the validation rows (Caruana et al. 2004)."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ensembles.backbones.base import Backbone
from ensembles.core.console import say
from ensembles.core.digest import digest
from ensembles.core.errors import Diverged, UserError, reading
from ensembles.core.examples import Column, Inputs, Kind, Raw, TaskName
from ensembles.core.metric_table import sign
from ensembles.core.predictions import parts_of
from ensembles.frozen import Pretrained
from ensembles.methods.base import Candidate, Method, Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.search import SearchSpace
from ensembles.methods.shared.gating import GateEncoder
from ensembles.methods.shared.greedy import greedy_picks
from ensembles.methods.shared.outside import log_pass
from ensembles.store.atomic import read_json, write_bytes, write_json
from ensembles.store.resources import Resources
from ensembles.store.runs import BLEND_FILE, RunFolder
from ensembles.tasks.base import Calibration, Predictions, Task, Votes


class Blended(Ensemble):
    """Some trained ensembles, each with a share. Their files lie side by side, behind the prefixes part0., part1., …"""

    def __init__(self, candidates: Sequence[Candidate], setup: Setup) -> None:
        super().__init__()
        self.candidates, self.setup = candidates, replace(setup, resources=None)
        self.parts = cast(list[Ensemble], nn.ModuleList())
        self.tasks: list[Task] = []
        self.about: list[dict[str, Any]] = []
        """Each part's place among the candidates, its method's name, its share and its calibration."""

    def add(self, candidate: int, share: float, calibration: Calibration, folder: Path) -> None:
        """Add a candidate's ensemble, with the weights in a folder."""
        settings = self.candidates[candidate]
        task = settings.task(self.setup.shape)
        part = settings.method.build(replace(self.setup, backbone=settings.backbone, task=task))
        part.load(folder)
        self.parts.append(part)
        self.tasks.append(task.calibrated(calibration))
        name = settings.method.name
        self.about.append({"candidate": candidate, "method": name, "share": share, "calibration": calibration})

    @property
    def shares(self) -> Tensor:
        return torch.tensor([each["share"] for each in self.about], dtype=torch.float64)

    def forward(self, inputs: Inputs) -> Votes:
        raise NotImplementedError("A blend mixes its parts' finished predictions, and has no votes of its own.")

    def predict(self, inputs: Inputs, task: Task) -> Predictions:
        found = [part.predict(inputs, own) for part, own in zip(self.parts, self.tasks, strict=True)]
        tensors = [{name: torch.from_numpy(array) for name, array in each.items()} for each in found]
        return {name: tensor.numpy() for name, tensor in task.blended(tensors, self.shares).items()}

    def tensors(self, inputs: Inputs, task: Task) -> dict[str, Tensor]:
        found = [part.tensors(inputs, own) for part, own in zip(self.parts, self.tasks, strict=True)]
        return task.blended(found, self.shares)

    def exportable(self) -> Ensemble:
        twin = Blended(self.candidates, self.setup)
        twin.parts.extend(part.exportable() for part in self.parts)
        twin.tasks, twin.about = self.tasks, self.about
        return twin

    def parameter_counts(self) -> dict[str, int]:
        counts = [part.parameter_counts() for part in self.parts]
        return {name: sum(each[name] for each in counts) for name in ("trainable", "frozen")}

    def save(self, folder: Path) -> None:
        for number, part in enumerate(self.parts):
            with tempfile.TemporaryDirectory() as scratch:
                part.save(Path(scratch))
                for file in Path(scratch).iterdir():
                    write_bytes(folder / f"part{number}.{file.name}", file.read_bytes())
        write_json(folder / BLEND_FILE, self.about)

    def load(self, folder: Path) -> None:
        with reading(folder / BLEND_FILE):
            for number, each in enumerate(read_json(folder / BLEND_FILE)):
                with tempfile.TemporaryDirectory() as scratch:
                    for file in folder.glob(f"part{number}.*"):
                        shutil.copyfile(file, Path(scratch, file.name.partition(".")[2]))
                    self.add(each["candidate"], each["share"], each["calibration"], Path(scratch))


class Blend(Method[Blended]):
    kinds = frozenset({"table", "image", "text"})
    tasks = frozenset({"classification", "regression"})
    neural = False
    search_space: ClassVar[SearchSpace] = {}

    among: tuple[str, ...] | None
    """Each is a method's name, perhaps with overrides of its own. None stands for those that suit the data."""
    candidates: tuple[Candidate, ...]
    """The settings that `among` gives, under the command's other overrides."""
    picks: PositiveInt
    """The number of greedy steps. A method's share is the part of the best run of steps that picked it."""

    def identity(self) -> dict[str, Any]:
        """The order of the candidates decides nothing, as `for_task` sorts them."""
        found = {name: value for name, value in super().identity().items() if name != "among"}
        return found | {"candidates": [each.training() for each in self.candidates]}

    def check(self, kind: Kind) -> None:
        if oracles := [each.method.name for each in self.candidates if "oracle" in each.method.marks]:
            raise UserError(f"{oracles[0]} reads the labels, so a blend cannot hold it. Take it out of method.among.")
        reading_texts = {repr(each.backbone) for each in self.candidates if kind == "text"}
        if len(reading_texts) > 1 or len(self._frozen_encoders()) > 1:
            raise UserError("The methods in method.among must read texts with one backbone, and have one gate_encoder.")

    def for_task(self, task: TaskName) -> Self:
        if self.among and (unfit := [each.method.name for each in self.candidates if task not in each.method.tasks]):
            raise UserError(f"{unfit[0]} does not work for {task}. Take it out of method.among.")
        fitting = (each.for_task(task) for each in self.candidates if task in each.method.tasks)
        distinct = {(each.method.name, digest(each.training())): each for each in fitting}
        return self.replace(candidates=[distinct[key] for key in sorted(distinct)])

    def reading_backbone(self, given: Backbone) -> Backbone | None:
        """It matters for texts alone, which all candidates read with one backbone."""
        first = self.candidates[0]
        return first.method.reading_backbone(first.backbone)

    def others(self) -> Sequence[Candidate]:
        return self.candidates

    def as_fitted(self, ensemble: Blended) -> Self:
        return self.replace(candidates=[self.candidates[each["candidate"]] for each in ensemble.about])

    def build(self, setup: Setup) -> Blended:
        return Blended(self.candidates, setup)

    def fit(self, ensemble: Blended, training: Training) -> None:
        folders = {number: folder for number, folder in enumerate(training.finished) if folder}
        if not folders:
            raise Diverged("Every method in method.among has diverged, so there is nothing to blend.")
        task, labels = training.setup.task, training.valid.truth
        metric = task.ranking("auto" if training.recipe.select == "accuracy" else training.recipe.select)
        found = [self._on_valid(number, folder, training) for number, folder in folders.items()]
        answers = {name: torch.from_numpy(np.stack([each[name] for each in found], 1)).double() for name in task.answer}

        def scores(shares: np.ndarray) -> dict[str, float]:
            mixed = {name: tensor.numpy() for name, tensor in task.mixed(answers, torch.from_numpy(shares)).items()}
            return task.progress(mixed | {"labels": labels}, metric)

        def cost(shares: np.ndarray) -> tuple[float, float]:
            found = scores(shares)
            return -sign(metric) * found[metric], found["nll"]

        picks = greedy_picks(cost, len(folders), self.picks, patience=self.picks)
        shares = np.bincount(picks, minlength=len(folders)) / len(picks)
        for (number, folder), share in zip(folders.items(), shares.tolist(), strict=True):
            if share:
                ensemble.add(number, share, RunFolder(folder).description().get("calibration", {}), folder)
        ensemble.to(training.trainer.device)
        log_pass(training, "selection", 1, 0.0, cost(shares)[1], scores(shares))
        chosen = ", ".join(f"{each['share']:.0%} {each['method']}" for each in ensemble.about)
        say(f"  By validation {metric}, the blend is {chosen}.")

    def _on_valid(self, candidate: int, folder: Path, training: Training) -> Predictions:
        """What a candidate's run predicted for the validation rows."""
        _, valid = parts_of(RunFolder(folder).predictions())
        if not np.array_equal(valid.get("labels", ()), training.valid.truth):
            raise UserError(
                f"A blend needs all its methods to have the same validation rows, and "
                f"{self.candidates[candidate].method.name} has not. Hold some out with dataset.valid_share."
            )
        return valid

    @property
    def encoder(self) -> GateEncoder | None:
        """The frozen network through which the candidates' gates see images, if they have one."""
        return next(iter(self._frozen_encoders()), None)

    def _frozen_encoders(self) -> set[GateEncoder]:
        encoders = (getattr(each.method, "encoder", None) for each in self.candidates)
        return {each for each in encoders if isinstance(each, GateEncoder) and each.frozen}

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        found = [weights for each in self.candidates for weights in each.method.pretrained(resources)]
        found += [
            weights for each in self.candidates if each.method.neural for weights in each.backbone.encoders(resources)
        ]
        return list({weights.checksum: weights for weights in found}.values())

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        backbones = {repr(each.backbone): each.backbone for each in self.candidates if each.method.neural}
        methods = {repr(getattr(each.method, "encoder", each.method)): each.method for each in self.candidates}
        sources: list[Backbone | Method] = [*backbones.values(), *methods.values()]
        return [column for source in sources for column in source.columns(raw, resources)]
