"""Requests far beyond real use are refused before they take memory or time."""

import subprocess
import sys

import openpyxl
import pytest

from ensembles.config.overrides import as_typed, length_of, values_of
from ensembles.core.errors import UserError
from tests.support import command_line, config

CAPS = "ulimit -d 4000000 -t 60"
"""4 GB of data, and a minute of the processor's own time, however busy the machine is."""


@pytest.mark.parametrize(
    "arguments",
    [
        "train -m method=single seed=range(10000000)",
        "train -m method=single seed=shuffle(range(10000000))",
        "train -m seed=range(1000) K=range(1,101) train.lr=range(0.01,1.005,0.01)",
        "compare seed=range(10000000)",
        "tune method=sane seed=range(10000000)",
        "runs seed=range(10000000)",
    ],
)
def test_a_sweep_of_ten_million_runs_is_refused(arguments, command, tmp_path):
    code, _, errors = command(arguments, "dataset=checkerboard")
    assert code == 1 and "10,000,000 runs" in errors and "the limit is 50,000" in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("values", ["3", "a,b", "[1,2]", "range(2,9,3)", "range(5,0,-2)", "range(0,1,0.3)", "range(0)"])
def test_values_are_counted_as_hydra_lists_them(values):
    assert length_of(f"key={values}") == len(values_of(f"key={values}"))


@pytest.mark.parametrize("values", ["range(0,5,0)", "range(0,inf)"])
def test_an_endless_range_is_refused(values):
    with pytest.raises(UserError, match="has no end"):
        as_typed([f"seed={values}"])


def test_the_limits_themselves_are_allowed_and_so_is_a_space_that_another_sweeper_draws_from():
    for arguments in (["seed=range(25000)", "K=2,3"], ["backbone.width=range(1,10000000)", "hydra/sweeper=optuna"]):
        assert as_typed(arguments) == arguments
    assert config("dataset=checkerboard method=deep_ensemble K=1000").K == 1000


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("method=deep_ensemble K=100000", "K=100000 is too large: the limit is 1,000"),
        ("method=tabm method.K=1001", "K=1001 is too large"),
        ("method=blend method.among=[single,sane] K=100000", "K=100000 is too large"),
        ("method=single backbone.depth=1000000", "backbone.depth=1000000 is too large: the limit is 2,000"),
        ("method=single threads=100000", "threads=100000 is too large"),
    ],
)
def test_sizes_that_could_not_be_built_are_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        config("dataset=checkerboard", overrides)


def write_files(folder):
    book = openpyxl.Workbook()
    book.active.append(["a", "b", "y"])
    for row in range(60):
        book.active.append([row, row % 7, row % 2])
    book.active["CV999999"] = "a note"
    book.save(folder / "far.xlsx")
    rows = [f"text number {row},{row % 2}" for row in range(60)]
    rows.insert(30, "word " * 2_400_000 + ",1")
    (folder / "long.csv").write_text("\n".join(["text,y", *rows]) + "\n")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory holds on Linux only")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m dataset=checkerboard method=single seed=range(10000000)", "the limit is 50,000"),
        ("dataset=checkerboard method=deep_ensemble K=100000", "the limit is 1,000"),
        ("dataset=csv dataset.path=far.xlsx dataset.target=y method=single", "reaches to CV999999"),
        ("dataset=text dataset.path=long.csv dataset.target=y method=single", "line 32: it is longer than the limit"),
    ],
)
def test_refusals_come_within_a_cap_on_memory_and_time(arguments, message, tmp_path):
    write_files(tmp_path)
    capped = ["bash", "-c", f'{CAPS} && exec "$@"', "bash", *command_line(arguments, "train.epochs=1 threads=1")]
    process = subprocess.run(capped, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1 and message in process.stderr and "Traceback" not in process.stderr, process.stderr
