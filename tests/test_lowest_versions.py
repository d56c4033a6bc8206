"""The lowest versions that pyproject.toml allows, installed in a folder that is laid over the present environment.

It leaves out torch and what is built on it, which would take gigabytes, and Ray. It needs the package index.
"""

import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT

EXTRAS = ("trees", "text", "tune", "export", "joblib", "slurm")
WITH_TORCH = ("torch", "torchvision", "rtdl-num-embeddings")
SAMPLE = [
    "tests/data/test_typed_tables.py",
    "tests/data/test_image_folder.py",
    "tests/data/test_hub.py",
    "tests/frozen/test_bert.py",
    "tests/frozen/test_elmo.py::test_a_truncated_file_is_named",
    "tests/store/test_downloads.py::test_a_broken_download_goes_on",
    "tests/methods/test_outside_learners.py::test_trees_equal_those_of_the_libraries_own_interfaces",
    "tests/commands/test_tune.py::test_more_trials_continue_a_search_and_force_starts_it_anew",
    "tests/commands/test_compare.py::test_a_csv_file_gives_a_leaderboard_that_matches_its_runs_and_names_no_path",
    "tests/serving/test_export.py::test_raw_columns_give_the_stored_predictions_under_the_mixtures_own_rule",
    "tests/test_api.py::test_the_classifier_on_a_frame_with_gaps_and_categories",
]
"""Tests that lean hardest on the libraries: reading each format, encoders, trees, tuning, reports and the export."""


def floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = list(project["dependencies"])
    for extra in EXTRAS:
        lines += project["optional-dependencies"][extra]
    found = {}
    for requirement in map(Requirement, lines):
        if requirement.name in WITH_TORCH or (requirement.marker and not requirement.marker.evaluate()):
            continue
        (found[requirement.name],) = (bound.version for bound in requirement.specifier if bound.operator == ">=")
    return found


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="some of these versions have no wheels beyond Python 3.11")
def test_the_lowest_versions_work(tmp_path):
    overlay = tmp_path / "lowest"
    pins = [f"{name}=={version}" for name, version in floors().items()]
    pip = [sys.executable, "-m", "pip", "install", "--target", overlay, "--no-compile", "--retries", "1", *pins]
    installed = subprocess.run(pip, capture_output=True, text=True)
    if installed.returncode != 0 and "connection broken" in installed.stderr:
        pytest.skip("needs the package index")
    assert installed.returncode == 0, installed.stderr

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(overlay), str(ROOT)])}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # A newer version may name a plugin that the lowest lacks.
        process = subprocess.run(
            [sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    assert python("-c", "import pandas; print(pandas.__file__)").startswith(str(overlay))
    python("-m", "pytest", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests", *SAMPLE)
