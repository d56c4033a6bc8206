"""Which method works on which data. `python -m ensembles.report.catalogue` prints the table of docs/methods.md."""

from ensembles.core.examples import KIND_NAMES
from ensembles.experiments.comparison import shipped
from ensembles.methods.shared.layered import LayeredMethod
from ensembles.report.grid import Grid


def table() -> Grid:
    rows = []
    for name, method in shipped().items():
        backbones = "any" if method.neural else "none"
        if issubclass(method, LayeredMethod):
            backbones = ", ".join(method.backbone_names())
        rows.append([name, *("✓" if kind in method.kinds else "" for kind in KIND_NAMES), backbones])
    header = ["Method", *(kind.capitalize() for kind in KIND_NAMES.values()), "Backbones"]
    return Grid(header, rows, labels=len(header))


if __name__ == "__main__":
    print(table().markdown(), end="")
