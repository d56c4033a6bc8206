"""Which method works on which data. `python -m ensembles.compare.catalogue` prints the table of docs/methods.md."""

from ensembles.choices import targets
from ensembles.component import locate
from ensembles.config import KIND_NAMES
from ensembles.methods.base import Method
from ensembles.methods.layered import LayeredMethod
from ensembles.report.grid import Grid


def shipped() -> dict[str, type[Method]]:
    return {name: locate(target, Method) for name, target in targets("method").items()}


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
