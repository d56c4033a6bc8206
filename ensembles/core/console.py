"""Messages and progress: a bar on a terminal, plain lines anywhere else. Results go to stdout, the rest to stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS_BETWEEN_LINES = 10.0
WARNING = "Warning: "
"""A note on the data that begins with this casts doubt on a run's scores."""

_SAID: ContextVar[set[tuple[str, str]]] = ContextVar("said")
_SUBJECT: ContextVar[str] = ContextVar("subject", default="")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(WARNING + message)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Within the block, `say_once` remembers what it has said."""
    token = _SAID.set(set())
    try:
        yield
    finally:
        _SAID.reset(token)


def say_once(subject: str, message: str) -> None:
    """Say a message, unless the command at work has said it of the same subject before."""
    said = _SAID.get(set())
    if (subject, message) not in said:
        said.add((subject, message))
        say(message)


@contextmanager
def working_on(subject: str) -> Iterator[None]:
    """Within the block, progress begins with this subject, which tells apart the jobs that share a terminal."""
    token = _SUBJECT.set(subject)
    try:
        yield
    finally:
        _SUBJECT.reset(token)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


class Progress:
    """Work done out of a total, with the time left at the rate seen so far."""

    def __init__(self, total: float, done: float, show: Callable[[float, str], None]) -> None:
        self.total = total
        self.done = done
        self.note = ""
        self._show = show
        self._done_at_start = done
        self._started = time.monotonic()

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        if not self.total:
            self._show(0, self.note)
            return
        elapsed = time.monotonic() - self._started
        seconds_per_unit = elapsed / max(self.done - self._done_at_start, 1e-9)
        units_left = max(self.total - self.done, 0)
        status = f"{duration(seconds_per_unit * units_left)} left"
        if self.note:
            status = f"{self.note}, {status}"
        self._show(min(self.done / self.total, 1), status)


@contextmanager
def progress(label: str, total: float, done: float = 0) -> Iterator[Progress]:
    subject = _SUBJECT.get()
    if subject:
        label = f"{subject}, {label}"
    if not sys.stderr.isatty():
        yield Progress(total, done, _show_as_lines(label))
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=1, status="")

        def show(fraction: float, status: str) -> None:
            bar.update(task, completed=fraction, status=status)

        yield Progress(total, done, show)


def _show_as_lines(label: str) -> Callable[[float, str], None]:
    started = time.monotonic()
    last = started

    def show(fraction: float, status: str) -> None:
        nonlocal last
        now = time.monotonic()
        # The pause grows as the work goes on, so that a run of days leaves a log of a few hundred lines.
        elapsed = now - started
        pause = max(SECONDS_BETWEEN_LINES, elapsed / 30)
        if now - last >= pause:
            last = now
            say(f"{label}: {fraction:.0%}, {status}")

    return show
