"""Which method works on which data. `python -m ensembles.report.catalogue` prints the table of docs/methods.md."""

from ensembles.core.examples import KIND_NAMES
from ensembles.experiments.comparison import shipped
from ensembles.methods.base import Method
from ensembles.methods.shared.layered import LayeredMethod
from ensembles.report.grid import Grid


def _tasks(method: type[Method]) -> str:
    return ", ".join(
        word for task, word in (("classification", "classes"), ("regression", "numbers")) if task in method.tasks
    )


def table() -> Grid:
    rows = []
    for name, method in shipped().items():
        backbones = "any" if method.neural or method.kinds != {"table"} else "none"
        if issubclass(method, LayeredMethod):
            backbones = ", ".join(method.backbone_names())
        rows.append([name, *("✓" if kind in method.kinds else "" for kind in KIND_NAMES), _tasks(method), backbones])
    header = ["Method", *(kind.capitalize() for kind in KIND_NAMES.values()), "Predicts", "Backbones"]
    return Grid(header, rows, labels=len(header))


if __name__ == "__main__":
    print(table().markdown(), end="")
