"""`ensembles export RUN --out FILE`."""

import argparse
from collections.abc import Sequence

from ensembles.commands.loading import DATA_DIR_HELP, add_permissions
from ensembles.commands.run_names import add_run, one_run
from ensembles.core.console import say


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles export", description="Write a finished run's model as ONNX.")
    add_run(parser)
    parser.add_argument("--out", metavar="FILE", default="model.onnx", help="default: model.onnx")
    parser.add_argument("--data-dir", help=DATA_DIR_HELP)
    add_permissions(parser)
    options = parser.parse_args(arguments)
    folder = one_run(options.run)

    from ensembles.serving.model import Allowed
    from ensembles.serving.trained import TrainedRun

    allowed = Allowed(options.allow_download, options.allow_changed_code)
    run = TrainedRun.load(folder, data_dir=options.data_dir, allowed=allowed)
    difference = run.export(options.out)
    say(f"Wrote {options.out}. Under ONNX Runtime its outputs are within {difference:.0e} of the run's.")
    return 0
