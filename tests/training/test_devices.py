"""Without a GPU: training steps on the meta device, which has no values to read, with mixed devices refused."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ensembles.training.state import State
from ensembles.training.trainer import Trainer
from tests.support import TINY, methods_for, run

META = torch.device("meta")
CASES = [f"{TINY[kind]} method={name}" for kind in ("image", "tags") for name in methods_for(kind, neural=True)]
ON_IMAGES = methods_for("image", neural=True)
CASES += [f"{TINY['table']} method={name}" for name in methods_for("table", neural=True) if name not in ON_IMAGES]
CASES += [f"{TINY['text']} method=single_ens method.vectors={vectors}" for vectors in ("shuffled", "noise")]
CASES += [
    f"dataset={name} method={method} dataset.stand_in=true budget=smoke {more}"
    for name, method, more in [
        ("blastchar", "sane", ""),
        ("blastchar", "tabnet", ""),
        ("blastchar", "deep_ensemble", ""),
        ("higgs", "single", ""),
        ("tiny_imagenet", "single", "backbone=resnet110 backbone.blocks=1"),
    ]
]


class OneDevice(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        devices = {t.device for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor) and t.ndim > 0}
        assert len(devices) <= 1 or function is torch.ops.aten.copy_.default, f"{function} mixes {devices}"
        return function(*args, **kwargs or {})


class Enough(Exception):
    pass


@pytest.mark.parametrize("overrides", CASES)
def test_a_step_stays_on_its_device_and_reads_no_value(overrides, monkeypatch):
    job = run(overrides, "K=2 train.clip=1")
    method, trainer, stages = job.config.method, Trainer(META), []
    _, ensemble, training, _ = replace(job, resources=replace(job.resources, device=META)).prepare(trainer)

    def one_step(stage):
        stages.append(stage)
        state = State(stage, META, trainer.acceleration)
        stage.objective.train()
        with OneDevice():
            for _ in range(2):
                state.step()
            batch = training.valid.batch(np.arange(2))
            ensemble.eval()({**batch.inputs, "labels": batch.labels})
        if (
            len(stages) * len(state.parts) == method.stages() or method.name == "hyper_deep"
        ):  # Selection between stages reads values.
            raise Enough

    trainer.fit = one_step
    monkeypatch.setattr("ensembles.methods.dive2.MatchedLoss.reassign", lambda *_: None)  # So does matching.
    with pytest.raises(Enough):
        method.fit(ensemble, training)


def test_mixed_devices_are_caught():
    with OneDevice(), pytest.raises(AssertionError, match="mixes"):
        torch.ones(2, 2) @ torch.ones(2, 2, device=META)
