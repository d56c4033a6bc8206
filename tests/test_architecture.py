import re

import pytest

from tests.support import ROOT

SIBLINGS = {"data", "backbones", "tasks", "training", "report"}
ABOVE = {"methods", "run", "config", "model", "launch", "tuning", "tracking", "announce", "cli"}


def imports(path):
    return set(re.findall(r"^\s*(?:from|import) ((?:ensembles\.)?\w+)", path.read_text(), re.MULTILINE))


@pytest.mark.parametrize("package", sorted(SIBLINGS | {"store", "frozen"}))
def test_a_part_imports_neither_its_siblings_nor_what_is_above_it(package):
    forbidden = {f"ensembles.{name}" for name in (SIBLINGS | ABOVE) - {package}}
    found = {path.name: imports(path) & forbidden for path in (ROOT / "ensembles" / package).glob("*.py")}
    assert found and not any(found.values()), found


def test_only_the_command_line_knows_hydra():
    files = (ROOT / "ensembles").rglob("*.py")
    assert [path.name for path in files if "hydra" in imports(path)] == ["cli.py"]
