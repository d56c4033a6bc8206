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
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.spec import load_budget, load_table, table_names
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
        state = State(replace(stage, batches=lambda step: self.batch), self.device, self.acceleration)
        stage.objective.train()
        state.step()
        self.flops = state.tally.volume * state.tally.flops_per_element


def flops_per_example(config: RunConfig, length: int) -> float:
    """The forward and backward pass of one of a run's networks, on generated inputs of this many tokens."""
    method: Method = Single(name="single") if config.method.neural else config.method
    run = Run.of(config.replace(method=method, dataset=config.dataset.replace(stand_in=True)))
    counter = FlopCounter(run.resources.device, acceleration=run.acceleration)
    _, ensemble, training, _ = run.prepare(counter)
    counter.batch = stretched(training.train.batch(np.arange(EXAMPLES)), length)
    method.fit(ensemble, training)
    return counter.flops / EXAMPLES


def work(config: RunConfig, counted: dict[str, float]) -> list[float]:
    """The steps of all of a run's networks, and the FLOPs of one such step. Trees have none."""
    method, workload = config.method, workloads()[config.dataset.name]
    recipe = config.train if method.neural else getattr(method, "train", None)
    if recipe is None:
        return [0, 0]
    recipe = recipe.for_rows(workload["examples"])
    network = digest(config.dataset.name, config.backbone.identity() if method.neural else method.identity())
    if network not in counted:
        counted[network] = flops_per_example(config, workload.get("length", 1))
    share = 1 / method.networks() if method.name == "one_kth_ensemble" else 1
    steps = method.networks() * recipe.likely_epochs * recipe.steps_per_epoch(workload["examples"])
    return [steps, float(f"{counted[network] * recipe.batch_size * share:.3g}")]


def main() -> None:
    request = Request(load_budget("paper"), [load_table(name) for name in table_names()], ["device=cpu"])
    counted: dict[str, float] = {}
    cells = {key: request.engine_cell(wanted) for key, wanted in request.wanted.items()}
    found = {key: work(parse_config(compose(cells[key].overrides)), counted) for key in sorted(cells)}
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(values)}" for key, values in found.items())
    WORK_FILE.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
