"""The names under which released versions had what has moved since. Imports, `_target_`s and pickles still find it."""

import importlib
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGE = "ensembles."
MOVED: dict[str, str | tuple[str, ...]] = {
    "announce": "training.duration",
    "choices": "core.choices",
    "cli": ("config.compose", "config.overrides", "config.application"),
    "compare": (),
    "compare.board": ("report.leaderboard.board", "core.metrics"),
    "compare.calibration": "core.calibration",
    "compare.catalogue": "report.catalogue",
    "compare.command": "commands.compare",
    "compare.figures": "report.leaderboard.figures",
    "compare.measure": ("report.leaderboard.measure", "experiments.comparison"),
    "compare.plan": ("experiments.comparison", "config.overrides"),
    "compare.provenance": "report.leaderboard.provenance",
    "compare.report": ("report.leaderboard.files", "report.leaderboard.page"),
    "component": "core.component",
    "config": ("config.check", "run", "store.tracking"),
    "console": "core.console",
    "data.cells": "data.readers.cells",
    "data.column_types": "data.readers.column_types",
    "data.delimited": "data.readers.delimited",
    "data.header": "data.readers.header",
    "data.image_files": "data.readers.image_files",
    "data.numeric_rows": "data.readers.numeric_rows",
    "data.own": ("data.labels",),
    "data.own_table": ("data.own_sheet",),
    "data.parquet": "data.readers.parquet",
    "data.schemes": "data.readers.schemes",
    "data.sheets": "data.readers.sheets",
    "errors": "core.errors",
    "examples": "core.examples",
    "launch": (),
    "launch.job": "experiments.job",
    "launch.leases": "experiments.leases",
    "launch.outcome": "experiments.outcome",
    "launch.sweep": "experiments.launch",
    "methods.boosting": "methods.shared.boosting",
    "methods.gating": "methods.shared.gating",
    "methods.joint": "methods.shared.joint",
    "methods.layered": "methods.shared.layered",
    "methods.member_layers": "methods.shared.member_layers",
    "methods.one_network": "methods.shared.one_network",
    "methods.outside": "methods.shared.outside",
    "methods.trajectory": "methods.shared.trajectory",
    "metrics": "core.metrics",
    "model": ("serving.model", "run"),
    "report.specialisation": "experiments.specialisation",
    "reproduce": (),
    "reproduce.claims": "report.tables.claims",
    "reproduce.command": "commands.reproduce",
    "reproduce.data": "commands.data",
    "reproduce.estimate": "experiments.estimate",
    "reproduce.figures": "report.tables.figures",
    "reproduce.front": "report.tables.front",
    "reproduce.job": "experiments.job",
    "reproduce.layouts": "report.tables.layouts",
    "reproduce.measured": ("report.tables.measured",),
    "reproduce.notes": "report.tables.notes",
    "reproduce.outputs": ("report.tables.outputs", "commands.tables"),
    "reproduce.packing": "experiments.tables.packing",
    "reproduce.plan": "experiments.tables.request",
    "reproduce.records": "experiments.records",
    "reproduce.spec": ("experiments.tables.spec", "experiments.tables.cells", "config.overrides"),
    "reproduce.summaries": "experiments.tables.views",
    "seeding": "core.seeding",
    "serving.export": "commands.export",
    "serving.predict": "commands.predict",
    "spans": "core.spans",
    "store.digest": "core.digest",
    "tracking": "store.tracking",
    "tuning": (),
    "tuning.command": "commands.tune",
    "tuning.search": ("experiments.tuning.search", "config.overrides"),
    "tuning.study": "experiments.tuning.study",
    "tuning.trials": "experiments.tuning.trials",
}
"""For each released module, the module that it is now, or the modules among which its names have been shared out."""
RENAMED = {
    "compare.board.Entry": "Contender",
    "reproduce.measured.Sheet": "FilledTable",
    **{f"reproduce.spec.{name}": f"Table{name}" for name in ("Block", "Cell", "Column", "Row")},
}


def forwarding(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a released module, which looks for a name in the modules that took over from it."""
    old = module.removeprefix(PACKAGE)

    def find(name: str) -> Any:
        # Python also asks for special names, and for a package's submodules before it imports them.
        if not name.startswith("__") and not any(Path(__file__).parents[1].glob(f"{old}/{name}.py")):
            new_name = RENAMED.get(f"{old}.{name}", name)
            for home in MOVED[old]:
                if new_name in (names := vars(importlib.import_module(PACKAGE + home))):
                    return names[new_name]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class Aliases(MetaPathFinder, Loader):
    """Python asks this finder last, so it serves only the released modules whose files are gone."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        homes = MOVED.get(name.removeprefix(PACKAGE)) if name.startswith(PACKAGE) else None
        return None if homes is None else ModuleSpec(name, self, is_package=homes == ())

    def exec_module(self, module: ModuleType) -> None:
        home = MOVED[module.__name__.removeprefix(PACKAGE)]
        if isinstance(home, str):
            sys.modules[module.__name__] = importlib.import_module(PACKAGE + home)
        elif home:
            vars(module)["__getattr__"] = forwarding(module.__name__)

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs for a released name."""
        home = f"{PACKAGE}{MOVED[name.removeprefix(PACKAGE)]}"
        return compile(f"import runpy; runpy.run_module({home!r}, run_name='__main__')", name, "exec")
