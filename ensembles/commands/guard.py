"""Running a command so that whatever a user can cause ends in a short message and an exit code."""

import io
import os
import sys
from collections.abc import Callable, Sequence

from ensembles.core.console import say, without_repeats
from ensembles.core.errors import UserError

INTERRUPTED = 130
"""A shell gives this exit code to a program that Ctrl-C has ended."""


def guarded(command: Callable[[Sequence[str]], int]) -> None:
    """Call a command with the program's arguments, and exit with its code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII locale has no ±.
    try:
        with without_repeats():
            code = command(sys.argv[1:])
    except UserError as error:
        say(f"Error: {error}")
        code = 1
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to go on.")
        code = INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        # Python flushes the output once more at exit, which would fail again unless it goes nowhere.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, sys.stdout.fileno())
        code = 1
    sys.exit(code)
