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
        self.candidates = candidates
        self.setup = replace(setup, resources=None)  # Every part gets stored weights, and needs no pretrained ones.
        self.parts = cast(list[Ensemble], nn.ModuleList())
        self.tasks: list[Task] = []
        self.about: list[dict[str, Any]] = []
        """Each part's place among the candidates, its method's name, its share and its calibration."""

    def add(self, candidate: int, share: float, calibration: Calibration, folder: Path) -> None:
        """Add a candidate's ensemble, with the weights in a folder."""
        settings = self.candidates[candidate]
        task = settings.task(self.setup.shape)
        setup = replace(self.setup, backbone=settings.backbone, task=task)
        part = settings.method.build(setup)
        part.load(folder)
        self.parts.append(part)
        self.tasks.append(task.calibrated(calibration))
        name = settings.method.name
        self.about.append({"candidate": candidate, "method": name, "share": share, "calibration": calibration})

    @property
    def shares(self) -> Tensor:
        return torch.tensor([entry["share"] for entry in self.about], dtype=torch.float64)

    def forward(self, inputs: Inputs) -> Votes:
        raise NotImplementedError("A blend mixes its parts' finished predictions, and has no votes of its own.")

    def predict(self, inputs: Inputs, task: Task) -> Predictions:
        outputs = []
        for part, own_task in zip(self.parts, self.tasks, strict=True):
            predictions = part.predict(inputs, own_task)
            outputs.append({name: torch.from_numpy(array) for name, array in predictions.items()})
        blended = task.blended(outputs, self.shares)
        return {name: tensor.numpy() for name, tensor in blended.items()}

    def tensors(self, inputs: Inputs, task: Task) -> dict[str, Tensor]:
        outputs = [part.tensors(inputs, own_task) for part, own_task in zip(self.parts, self.tasks, strict=True)]
        return task.blended(outputs, self.shares)

    def exportable(self) -> Ensemble:
        twin = Blended(self.candidates, self.setup)
        twin.parts.extend(part.exportable() for part in self.parts)
        twin.tasks = self.tasks
        twin.about = self.about
        return twin

    def parameter_counts(self) -> dict[str, int]:
        totals = {"trainable": 0, "frozen": 0}
        for part in self.parts:
            counts = part.parameter_counts()
            totals["trainable"] += counts["trainable"]
            totals["frozen"] += counts["frozen"]
        return totals

    def save(self, folder: Path) -> None:
        """A part writes its files under its own names, so it gets a scratch folder, and they get their prefix here."""
        for number, part in enumerate(self.parts):
            with tempfile.TemporaryDirectory() as scratch:
                part.save(Path(scratch))
                for file in Path(scratch).iterdir():
                    write_bytes(folder / f"part{number}.{file.name}", file.read_bytes())
        write_json(folder / BLEND_FILE, self.about)

    def load(self, folder: Path) -> None:
        with reading(folder / BLEND_FILE):
            for number, entry in enumerate(read_json(folder / BLEND_FILE)):
                prefix = f"part{number}."
                with tempfile.TemporaryDirectory() as scratch:
                    for file in folder.glob(f"{prefix}*"):
                        own_name = file.name.removeprefix(prefix)
                        shutil.copyfile(file, Path(scratch, own_name))
                    self.add(entry["candidate"], entry["share"], entry["calibration"], Path(scratch))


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
    """The number of greedy steps. The picks up to the best step are kept, and a method's share is its part of those."""

    def identity(self) -> dict[str, Any]:
        """The order of the candidates decides nothing, as `for_task` sorts them."""
        identity = {name: value for name, value in super().identity().items() if name != "among"}
        identity["candidates"] = [candidate.training() for candidate in self.candidates]
        return identity

    def check(self, kind: Kind) -> None:
        for candidate in self.candidates:
            if "oracle" in candidate.method.marks:
                name = candidate.method.name
                raise UserError(f"{name} reads the labels, so a blend cannot hold it. Take it out of method.among.")
        # All parts get the same inputs, which hold the outputs of one text encoder and one image encoder at most.
        backbones = {repr(candidate.backbone) for candidate in self.candidates}
        several_text_encoders = kind == "text" and len(backbones) > 1
        if several_text_encoders or len(self._frozen_encoders()) > 1:
            raise UserError("The methods in method.among must read texts with one backbone, and have one gate_encoder.")

    def for_task(self, task: TaskName) -> Self:
        """Keep the candidates that suit the task, each once and in a fixed order. One that the user named must suit."""
        unfit = [candidate for candidate in self.candidates if task not in candidate.method.tasks]
        if unfit and self.among:
            raise UserError(f"{unfit[0].method.name} does not work for {task}. Take it out of method.among.")
        distinct = {}
        for candidate in self.candidates:
            if task in candidate.method.tasks:
                adapted = candidate.for_task(task)
                settings_hash = digest(adapted.training())
                distinct[adapted.method.name, settings_hash] = adapted
        return self.replace(candidates=[distinct[key] for key in sorted(distinct)])

    def reading_backbone(self, given: Backbone) -> Backbone | None:
        """The first candidate's. It matters only for texts, and all candidates read those with the same backbone."""
        first = self.candidates[0]
        return first.method.reading_backbone(first.backbone)

    def others(self) -> Sequence[Candidate]:
        return self.candidates

    def as_fitted(self, ensemble: Blended) -> Self:
        chosen = [self.candidates[entry["candidate"]] for entry in ensemble.about]
        return self.replace(candidates=chosen)

    def build(self, setup: Setup) -> Blended:
        return Blended(self.candidates, setup)

    def fit(self, ensemble: Blended, training: Training) -> None:
        folders = {number: folder for number, folder in enumerate(training.finished) if folder}
        if not folders:
            raise Diverged("Every method in method.among has diverged, so there is nothing to blend.")
        task = training.setup.task
        labels = training.valid.truth
        select = training.recipe.select
        if select == "accuracy":
            select = "auto"  # Accuracy moves in jumps, and so is too coarse to choose shares by.
        metric = task.ranking(select)

        predictions = [self._on_valid(number, folder, training) for number, folder in folders.items()]
        answers = {}
        for name in task.answer:
            stacked = np.stack([arrays[name] for arrays in predictions], axis=1)
            answers[name] = torch.from_numpy(stacked).double()

        def scores(shares: np.ndarray) -> dict[str, float]:
            mixed = task.mixed(answers, torch.from_numpy(shares))
            arrays = {name: tensor.numpy() for name, tensor in mixed.items()}
            return task.progress(arrays | {"labels": labels}, metric)

        def cost(shares: np.ndarray) -> tuple[float, float]:
            """Lower is better, and the NLL breaks a tie."""
            found = scores(shares)
            return -sign(metric) * found[metric], found["nll"]

        picks = greedy_picks(cost, len(folders), self.picks, patience=self.picks)
        shares = np.bincount(picks, minlength=len(folders)) / len(picks)
        for (number, folder), share in zip(folders.items(), shares.tolist(), strict=True):
            if share:
                calibration = RunFolder(folder).description().get("calibration", {})
                ensemble.add(number, share, calibration, folder)
        ensemble.to(training.trainer.device)
        valid = scores(shares)
        log_pass(training, "selection", number=1, lr=0.0, loss=valid["nll"], valid=valid)
        chosen = ", ".join(f"{entry['share']:.0%} {entry['method']}" for entry in ensemble.about)
        say(f"  By validation {metric}, the blend is {chosen}.")

    def _on_valid(self, candidate: int, folder: Path, training: Training) -> Predictions:
        """What a candidate's run predicted for the validation rows."""
        stored = RunFolder(folder).predictions()
        _, valid = parts_of(stored)
        if not np.array_equal(valid.get("labels", ()), training.valid.truth):
            raise UserError(
                f"A blend needs all its methods to have the same validation rows, and "
                f"{self.candidates[candidate].method.name} has not. Hold some out with dataset.valid_share."
            )
        return valid

    @property
    def encoder(self) -> GateEncoder | None:
        """The frozen network through which the candidates' gates see images, if they have one."""
        encoders = self._frozen_encoders()
        if not encoders:
            return None
        return encoders.pop()  # `check` refuses more than one.

    def _frozen_encoders(self) -> set[GateEncoder]:
        encoders = set()
        for candidate in self.candidates:
            encoder = getattr(candidate.method, "encoder", None)
            if isinstance(encoder, GateEncoder) and encoder.frozen:
                encoders.add(encoder)
        return encoders

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        references = []
        for candidate in self.candidates:
            references += candidate.method.pretrained(resources)
        for candidate in self.candidates:
            if candidate.method.neural:
                references += candidate.backbone.encoders(resources)
        by_checksum = {reference.checksum: reference for reference in references}
        return list(by_checksum.values())

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        """The candidates' columns. Those with the same backbone or the same gate's encoder need them only once."""
        backbones = {}
        methods = {}
        for candidate in self.candidates:
            if candidate.method.neural:
                backbones[repr(candidate.backbone)] = candidate.backbone
            # A gated method's columns depend on its encoder alone, and any other method's on all its options.
            decides_columns = getattr(candidate.method, "encoder", candidate.method)
            methods[repr(decides_columns)] = candidate.method
        columns = []
        for backbone in backbones.values():
            columns += backbone.columns(raw, resources)
        for method in methods.values():
            columns += method.columns(raw, resources)
        return columns
