"""Count the training steps and FLOPs of each run of the papers' tables, for the GPU hours that the results estimate.

It needs no data. Run it, and then `make tables`, after changing a table's cells or a published recipe.
"""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.core.digest import digest
from ensembles.core.examples import Batch
from ensembles.experiments.estimate import stretched, workloads
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.work import WORK_FILE
from ensembles.methods.base import Method
from ensembles.methods.single import Single
from ensembles.run import Run, RunConfig
from ensembles.training.stage import Stage
from ensembles.training.state import State
from ensembles.training.trainer import Trainer

EXAMPLES = 2
"""A step is counted on this many examples, and scaled up to the batch."""


@dataclass
class FlopCounter(Trainer):
    """In place of training a stage, it counts the FLOPs of one step."""

    batch: Batch = field(init=False)
    flops: float = 0.0

    def fit(self, stage: Stage) -> None:
        on_our_batch = replace(stage, batches=lambda step: self.batch)
        state = State(on_our_batch, self.device, self.acceleration)
        stage.objective.train()
        state.step()
        self.flops = state.tally.volume * state.tally.flops_per_element


def flops_per_example(config: RunConfig, length: int) -> float:
    """The forward and backward pass of one of a run's networks, on generated inputs of this many tokens."""
    method: Method = Single(name="single") if config.method.neural else config.method
    generated = config.dataset.replace(stand_in=True)
    run = Run.of(config.replace(method=method, dataset=generated))
    counter = FlopCounter(run.resources.device, acceleration=run.acceleration)
    _, ensemble, training, _ = run.prepare(counter)
    batch = training.train.batch(np.arange(EXAMPLES))
    counter.batch = stretched(batch, length)
    method.fit(ensemble, training)
    return counter.flops / EXAMPLES


def work(config: RunConfig, counted: dict[str, float]) -> list[float]:
    """The steps of all of a run's networks, and the FLOPs of one such step. Trees have none.

    `counted` keeps each network's FLOPs per example from one call to the next.
    """
    method = config.method
    workload = workloads()[config.dataset.name]
    if method.neural:
        recipe = config.train
    elif hasattr(method, "train"):  # TabNet has a recipe of its own.
        recipe = method.train
    else:
        return [0, 0]
    recipe = recipe.for_rows(workload["examples"])
    network_settings = config.backbone.identity() if method.neural else method.identity()
    network = digest(config.dataset.name, network_settings)
    if network not in counted:
        counted[network] = flops_per_example(config, workload.get("length", 1))
    flops_per_step = counted[network] * recipe.batch_size
    if method.name == "one_kth_ensemble":  # Each of its K networks is a K-th of the one that was counted.
        flops_per_step *= 1 / method.networks()
    steps = method.networks() * recipe.likely_epochs * recipe.steps_per_epoch(workload["examples"])
    return [steps, float(f"{flops_per_step:.3g}")]


def main() -> None:
    tables = [load_table(name) for name in table_names()]
    request = Request(load_budget("paper"), tables, ["device=cpu"])
    counted: dict[str, float] = {}
    lines = []
    for key in sorted(request.wanted):
        cell = request.engine_cell(request.wanted[key])
        config = parse_config(compose(cell.overrides))
        steps_and_flops = work(config, counted)
        lines.append(f"{json.dumps(key)}: {json.dumps(steps_and_flops)}")
    # One experiment on a line, so that a diff shows which have changed.
    WORK_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
