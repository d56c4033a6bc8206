"""Running a command so that whatever a user can cause ends in a short message and an exit code."""

import io
import os
import sys
from collections.abc import Callable, Sequence

from ensembles.core.console import say, without_repeats
from ensembles.core.errors import UserError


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
        code = 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)
