"""The flags of the commands that load a run's model."""

import argparse

DATA_DIR_HELP = "where a frozen encoder is; default: $ENSEMBLES_DATA, or else ./data"


def add_permissions(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `serving.model.Allowed` holds."""
    download = "download an encoder or a hub data set that the run names, if it is missing"
    parser.add_argument("--allow-download", action="store_true", help=download)
    changed_code = "load the run although your own code has changed since it was trained"
    parser.add_argument("--allow-changed-code", action="store_true", help=changed_code)
