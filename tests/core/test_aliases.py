"""The first release's module names still import, and hold what its manual named."""

import importlib
import subprocess
import sys

import pytest

from ensembles.config.check import parse_config
from ensembles.core.aliases import MOVED
from ensembles.methods.shared.gating import Gated
from tests.support import ROOT

RELEASED = (ROOT / "tests/released/format1/modules.txt").read_text().split()


def test_every_released_module_imports_and_the_table_holds_no_other():
    assert all(importlib.import_module(name) for name in RELEASED)
    assert {f"ensembles.{name}" for name in MOVED} <= set(RELEASED)


@pytest.mark.parametrize(
    "name",
    [
        *("cli.compose", "cli.RememberSweep", "config.RunConfig", "config.WandbSettings", "errors.UserError"),
        *("seeding.generator", "model.load_model", "model.save_model", "report.analysis.analyse", "api.configure"),
        *("methods.search.LogUniform", "methods.single.MemberLoss", "reproduce.spec.Cell", "tuning.command.command"),
    ],
)
def test_a_released_name_is_found(name):
    module, _, attribute = f"ensembles.{name}".rpartition(".")
    assert callable(getattr(importlib.import_module(module), attribute))


def test_an_old_name_gives_the_very_same_object_and_an_unknown_one_an_error():
    assert importlib.import_module("ensembles.methods.gating").Gated is Gated
    assert importlib.import_module("ensembles.config").parse_config is parse_config
    assert not hasattr(importlib.import_module("ensembles.cli"), "nothing")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("ensembles.compare.nothing")


@pytest.mark.slow
def test_a_released_module_still_runs_as_a_program():
    process = subprocess.run([sys.executable, "-m", "ensembles.compare.catalogue"], capture_output=True, text=True)
    assert process.stdout.startswith("| Method |"), process.stderr
