"""backbone=module: a user's own network, its mistakes, and what a stored run may name as its factory."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch

from ensembles.backbones.base import UnsuitableBackbone
from ensembles.backbones.module import Module
from ensembles.core.errors import UserError
from ensembles.core.examples import Shape
from ensembles.methods.dive2 import Dive2
from ensembles.methods.packed import Packed
from ensembles.methods.single_ens import SingleEns
from ensembles.serving.model import load_model
from ensembles.serving.trained import TrainedRun
from ensembles.store.extensions import check_targets
from tests.own_support import customers, save
from tests.support import TINY, config, methods_for

NETS = """
import math
from shutil import rmtree
from torch import nn

class Net(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.conv = nn.Conv2d(shape[0], 3, 3) if len(shape) == 3 else nn.Identity()
        self.rest = nn.Sequential(nn.LazyLinear(5), nn.ReLU(), nn.Linear(5, outputs))

    def forward(self, x):
        return self.rest(self.conv(x.mul_(2)).view(x.shape[0], -1))

def raises(shape, outputs):
    return 1 / 0

def nothing(shape, outputs): pass
def one_argument(shape): pass
def too_wide(shape, outputs): return nn.Linear(shape[0], 7)
def other_inputs(shape, outputs): return nn.Linear(99, outputs)
def two_results(shape, outputs): return nn.GRU(shape[0], outputs)
def no_weights(shape, outputs): return nn.Identity()
def frozen(shape, outputs): return nn.Linear(shape[0], outputs).requires_grad_(False)

ONE = nn.Linear(4, 2)
def the_same(shape, outputs): return ONE
"""
TABLE = Shape(kind="table", classes=("a", "b"), size=(4,))
OWN = "backbone=module backbone.factory=my_nets.Net"
DATA = {"table": TINY["table"], "image": "dataset=digits dataset.limit=32"}
NEED_INSIDES = {"batch_ensemble", "dive2", "mc_dropout", "mimo", "packed", "sane_single_ens", "single_ens", "tabm"}


@pytest.fixture(autouse=True)
def nets(tmp_path, monkeypatch):
    """The file of the module `my_nets`, in a folder that the user has put on the path."""
    file = save(tmp_path / "code" / "my_nets.py", NETS)
    monkeypatch.syspath_prepend(file.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield file
    for name in ("my_nets", "plugin"):
        sys.modules.pop(name, None)


def backbone(factory):
    return Module(name="module", factory=factory)


def stored(factory):
    return {"backbone": {"_target_": "ensembles.backbones.module.Module", "name": "module", "factory": factory}}


def predicts_as_stored(job):
    model, rows = load_model(job.folder.path), job.config.dataset.prepare(job.corpus, 0, torch.device("cpu"))
    found, name = model.predict(rows.raw.take(rows.splits["test"].rows).values), model.task.arrays[0]
    np.testing.assert_allclose(found[name], job.folder.predictions()[name], rtol=1e-4, atol=1e-5)


@pytest.mark.slow
def test_a_module_that_uses_views_and_works_in_place_trains_and_loads(train):
    predicts_as_stored(train(DATA["image"], OWN, "method=sane K=2 train.epochs=1"))


def test_it_gets_one_examples_shape_and_leaves_the_batch_alone():
    network = backbone("my_nets.Net").build(TABLE.replace(kind="image", size=(3, 4, 5)), 6)
    x = torch.randn(2, 4, 5, 3).permute(0, 3, 1, 2)
    before = x.clone()
    torch.testing.assert_close(network({"x": x}), network.module(before.contiguous().clone()))
    assert torch.equal(x, before) and network.module.rest[0].in_features == 3 * 2 * 3


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (None, "needs backbone.factory=package.function"),
        ("my_nets:Net", "is no dotted name"),
        ("absent.build", "cannot import absent .*Is its folder on PYTHONPATH"),
        ("my_nets.absent", "my_nets has no absent"),
        ("my_nets.ONE", "ONE is a Linear. Name a function or a class"),
        ("my_nets.one_argument", "does not take two arguments"),
        ("my_nets.raises", r"raises\(\(4,\), 2\) raised ZeroDivisionError: .* \(in my_nets.py, line 16\)"),
        ("my_nets.nothing", "returned None, and not an nn.Module"),
        ("my_nets.too_wide", r"gives a float32 tensor \[3, 7\] .*\nIt must give one float tensor \[3, 2\]"),
        ("my_nets.two_results", "gives a tuple"),
        ("my_nets.other_inputs", r"fails on a batch of the shape \[3, 4\] \(RuntimeError"),
        ("my_nets.no_weights", "has no parameters to train"),
        ("my_nets.frozen", "has no parameters to train"),
        ("my_nets.the_same", "the same module twice"),
    ],
)
def test_a_bad_factory_is_explained_in_two_lines(factory, message):
    with pytest.raises(UserError, match=message) as caught:
        for _ in range(2):
            backbone(factory).build(TABLE, 2)
    assert str(caught.value).count("\n") < 2


def test_a_module_that_fails_to_import_is_not_blamed_on_the_path(nets):
    save(nets.with_name("plugin.py"), "import absent_library")
    with pytest.raises(UserError, match=r"No module named 'absent_library'\)\.$"):
        backbone("plugin.build")


@pytest.mark.parametrize(
    "method",
    [
        Packed(name="packed", K=2, alpha=1, gamma=1),
        SingleEns(name="single_ens", K=2, scale=1, sampling="normal"),
        Dive2(name="dive2", K=2, diversity=1, decay=1, chunk=9),
    ],
)
def test_a_method_that_needs_the_insides_says_why_in_a_line(method):
    with pytest.raises(UnsuitableBackbone, match=r"^[^\n]*backbone=module[^\n]*$") as caught:
        method.backbone(backbone("my_nets.Net"))
    assert caught.value.reason == "not for backbone=module"


@pytest.mark.parametrize(
    "factory",
    [
        "shutil.rmtree",
        "my_nets.rmtree",
        "torch.save",
        "torch.nn.Linear",
        "builtins.print",
        "antigravity.fly",
        "ensembles.store.atomic.write_json",
        "ensembles.__main__.main",
    ],
)
def test_a_stored_run_cannot_name_a_function_that_is_not_the_users(factory, tmp_path):
    with pytest.raises(UserError, match=f"needs the function {factory}, which is (not your own code|in no extension)"):
        check_targets(stored(factory), tmp_path / "run")


def test_a_column_or_another_setting_may_be_called_factory(tmp_path):
    check_targets({"numbers": {"factory": [0, 1]}, "_target_": "ensembles.data.tables.TableEncoder"}, tmp_path)
    check_targets({"factory": "Berlin", "_target_": "ensembles.data.tables.TableEncoder"}, tmp_path)


def test_a_factory_that_comes_with_the_run_is_never_imported(train, tmp_path, monkeypatch):
    job = train(DATA["table"], OWN, "method=single train.epochs=1")
    folder = shutil.copytree(job.folder.path, tmp_path / "download")
    save(folder / "plugin.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n{NETS}")
    record = json.loads((folder / "record.json").read_text())
    record["config"]["backbone"]["factory"] = "plugin.Net"
    (folder / "record.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match="the extension plugin is missing"):
        load_model(folder)
    monkeypatch.syspath_prepend(folder)
    with pytest.raises(UserError, match="came with the run"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()
    del sys.modules["my_nets"]
    load_model(job.folder.path)


@pytest.mark.slow
@pytest.mark.parametrize("data", ["table", "image", "numbers"])
def test_every_method_either_refuses_it_or_trains_and_loads(data, train, tmp_path):
    rows = f"dataset=csv dataset.path={save(tmp_path / 't.csv', customers())} dataset.target=total"
    task = "regression" if data == "numbers" else "classification"
    overrides = (DATA.get(data, f"{rows} dataset.task={task}"), OWN, "K=2 budget=smoke")
    methods = set(methods_for("image" if data == "image" else "table", neural=True, task=task))
    for method in sorted(methods - {"blend", "oracle_specialists"}):
        if method in NEED_INSIDES | {"wide_single"}:
            with pytest.raises(UnsuitableBackbone):
                config(*overrides, f"method={method}")
        else:
            predicts_as_stored(train(*overrides, f"method={method}"))


@pytest.mark.slow
def test_it_is_exported(train, tmp_path):
    pytest.importorskip("onnxscript")
    job = train(DATA["image"], OWN, "method=deep_ensemble K=2 train.epochs=1")
    assert TrainedRun.load(job.folder.path).export(tmp_path / "m.onnx") < 1e-5
