"""Errors that are shown to the user as a line or two, without a traceback."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class MissingData(UserError):
    """A data set or pretrained model is neither on disk nor downloadable."""

    def __init__(self, message: str, lacking: str = "its data", downloadable: bool = False) -> None:
        """`lacking` names what is missing, without a path. `downloadable` says that an untried download exists."""
        super().__init__(message)
        self.lacking = lacking
        self.downloadable = downloadable


class Diverged(UserError):
    """Training produced a loss or a prediction that is not finite."""


class OutOfTime(UserError):
    """A time limit has stopped the training, which can be resumed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(missing_extra(module, extra)) from error


def missing_extra(module: str, extra: str) -> str:
    return (
        f'{module} is not installed. Run pip install ".[{extra}]" in a clone of ensembles, '
        f'or pip install "ensembles[{extra}]" where ensembles is installed already.'
    )


def first_line(error: BaseException) -> str:
    """The start of another library's message, which may go on for pages."""
    return str(error).strip().partition("\n")[0]


@contextmanager
def reading(path: Path, remedy: str = "If it is truncated or damaged, replace it.") -> Iterator[None]:
    """Turn any error in the block into a `UserError` about `path`, as each library has its own for a damaged file."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = first_line(error) or type(error).__name__
        raise UserError(f"Cannot read {path} ({cause}). {remedy}") from error
