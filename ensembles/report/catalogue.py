"""Which method works on which data. `python -m ensembles.report.catalogue` prints the table of docs/methods.md."""

from ensembles.core.examples import KIND_NAMES
from ensembles.experiments.comparison import shipped
from ensembles.methods.base import Method
from ensembles.report.grid import Grid

TARGET_NAMES = {"classification": "classes", "regression": "numbers"}


def _abilities(method: type[Method]) -> tuple[str, str]:
    """The inputs that a method takes, and the targets that it predicts."""
    inputs = [name for kind, name in KIND_NAMES.items() if kind in method.kinds]
    targets = [name for task, name in TARGET_NAMES.items() if task in method.tasks]
    return ", ".join(inputs), ", ".join(targets)


def table() -> Grid:
    """A row for each group of methods with the same abilities."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, method in shipped().items():
        groups.setdefault(_abilities(method), []).append(name)
    rows = []
    for (inputs, targets), names in sorted(groups.items(), reverse=True):
        rows.append([inputs, targets, ", ".join(names)])
    header = ["Inputs", "Targets", "Methods"]
    return Grid(header, rows, labels=len(header))


if __name__ == "__main__":
    print(table().markdown(), end="")
