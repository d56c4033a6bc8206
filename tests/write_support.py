"""What the tests of writers share."""

import os
import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import ROOT


class Killed(BaseException):
    pass


def contents(folder):
    """The files in a folder by their paths, without the ledgers."""
    files = [path for path in Path(folder).rglob("*") if path.is_file() and ".ensembles" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def unpack_released(folder):
    """Put the folders leaderboard, evaluation and results here, as a version without ledgers wrote them."""
    with tarfile.open(ROOT / "tests/released/outputs.tar.xz") as archive:
        archive.extractall(folder, filter="data")


@contextmanager
def killed_at(step, folder):
    """Die at this flush, rename or removal in a folder, counted from 0. As after SIGKILL, nothing is tidied."""
    folder, steps = Path(folder).resolve(), []

    def mortal(function, concerns):
        def call(*arguments, **options):
            if concerns(arguments[0]):
                steps.append(function)
                if len(steps) > step:
                    raise Killed
            return function(*arguments, **options)

        return call

    def is_inside(path):
        return Path(path).resolve().is_relative_to(folder)

    def is_open_inside(descriptor):
        return any(os.path.samestat(os.fstat(descriptor), path.lstat()) for path in folder.rglob("*"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", mortal(os.fsync, is_open_inside))
        patch.setattr(Path, "replace", mortal(Path.replace, is_inside))
        patch.setattr(Path, "unlink", mortal(Path.unlink, is_inside))
        patch.setattr(shutil, "rmtree", mortal(shutil.rmtree, is_inside))
        yield
