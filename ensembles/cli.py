"""The `ensembles` program, which only picks a command. A command's module is imported when it is needed."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from ensembles.commands.guard import guarded
from ensembles.core.version import __version__

COMMANDS = {
    "train": "Train one run, or a sweep with -m.",
    "runs": "List, show or delete the stored runs.",
    "predict": "Predict a file's examples with a finished run.",
    "evaluate": "Test finished runs on new, shifted and out-of-distribution data.",
    "export": "Write a finished run's model as ONNX.",
    "compare": "Train several methods or settings on a data set, and rank them.",
    "report": "Rank finished runs, and draw their learning curves.",
    "judge": "Rank any methods by their predictions, and give verdicts.",
    "tune": "Search a method's settings on validation data.",
    "analyse": "Explain finished runs by their members: diversity, specialists and the gate.",
    "reproduce": "Train the runs for the papers' tables, or for your own, and write the tables.",
    "tables": "Write the tables from stored records.",
    "data": "Show which data sets are present, and download the rest.",
}
"""Each is a module of `ensembles.commands`, whose `command(arguments)` returns the exit code."""

BRIEF_SPINNING = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "1"}
"""How long an idle OpenMP thread spins before it sleeps: in rounds for GNU's library, and in milliseconds for LLVM's.

The defaults are 300,000 and 200. Where processes share cores, that keeps out the very thread that is waited for.
1,000 is the most that GNU's library allows itself when it knows of more threads than cores.
"""
FULL_COLLECTION_THRESHOLD = 100
"""Python looks for garbage among its oldest objects after this many collections of younger ones. Its default is 10."""


def prepare_process() -> None:
    """Set up a process that is ours alone, and its children. OpenMP reads its settings once, when torch is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in BRIEF_SPINNING.items():
            os.environ.setdefault(name, value)
    # Importing torch makes a million lasting objects. Looking for garbage among them took a third of a short command.
    youngest, middle, _ = gc.get_threshold()
    gc.set_threshold(youngest, middle, FULL_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)  # The last collection, at exit, then skips them too.


def run_command(module: str) -> None:
    def command(arguments: Sequence[str]) -> int:
        # The import takes seconds. Under the guard, Ctrl-C during it gets a short message too.
        return importlib.import_module(module).command(arguments)

    prepare_process()
    guarded(command)


def train() -> None:
    """Do what `ensembles train` does. `train.py` calls this."""
    run_command("ensembles.commands.train")


def main() -> None:
    """Run the command that the first argument names."""
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in COMMANDS:
        sys.argv = [f"ensembles {name}", *sys.argv[2:]]
        run_command(f"ensembles.commands.{name}")
    elif name == "--version":
        print(__version__)
    elif name in ("-h", "--help"):
        print("usage: ensembles COMMAND [--help] [overrides]\n")
        for key, purpose in COMMANDS.items():
            print(f"  {key:11}{purpose}")
    else:
        sys.exit(f"Error: there is no command {name!r}. Choose from: {', '.join(COMMANDS)}.")
