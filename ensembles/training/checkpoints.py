"""Checkpoint files, and the signals that ask for one."""

import hashlib
import io
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from ensembles.core.console import warn
from ensembles.store.atomic import replacing

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]
CHECKSUM_BYTES = hashlib.sha256().digest_size


class Checkpoints:
    """The last two states of one stage. A file is `torch.save`'s archive followed by its SHA-256."""

    def __init__(self, folder: Path, stage: str) -> None:
        self.latest = folder / f"{stage}.latest.pt"
        self.previous = folder / f"{stage}.previous.pt"

    def save(self, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        torch.save(state, buffer)
        # The older files move only once the new one is whole, so a kill at any moment leaves a good checkpoint.
        new = self.latest.with_suffix(".new")
        with replacing(new) as scratch, scratch.open("wb") as file:
            file.write(buffer.getbuffer())
            file.write(hashlib.sha256(buffer.getbuffer()).digest())
        if self.latest.exists():
            self.latest.replace(self.previous)
        new.replace(self.latest)

    def load(self) -> dict[str, Any] | None:
        for path in (self.latest, self.previous):
            if not path.exists():
                continue
            content = path.read_bytes()
            archive = content[:-CHECKSUM_BYTES]
            checksum = content[-CHECKSUM_BYTES:]
            if hashlib.sha256(archive).digest() == checksum:
                return torch.load(io.BytesIO(archive), map_location="cpu", weights_only=True)
            if path == self.latest and self.previous.exists():
                fallback = "the one before it"
            else:
                fallback = "the stage's start"
            warn(f"The checkpoint {path} is damaged; going back to {fallback}.")
            path.unlink()
        return None


class HeldSignals:
    """Holds signals back until the loop has saved its state, then hands them to whoever had them before."""

    def __init__(self) -> None:
        self.pending: list[int] = []
        self._handlers: dict[int, Any] = {}

    @contextmanager
    def holding(self) -> Iterator[None]:
        # Python lets only the main thread set handlers.
        if threading.current_thread() is threading.main_thread():
            self._handlers = {}
            for number in SIGNALS:
                handler = signal.getsignal(number)
                # An ignored signal stays ignored. None is a handler from outside Python, which could not be put back.
                if handler not in (None, signal.SIG_IGN):
                    self._handlers[number] = handler
        for number in self._handlers:
            signal.signal(number, self._hold)
        try:
            yield
        finally:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
            while self.pending:
                signal.raise_signal(self.pending.pop(0))

    def release(self, count: int) -> None:
        """Deliver the first signals. This returns only if their handlers let the process go on, as submitit's may."""
        for _ in range(count):
            number = self.pending.pop(0)
            signal.signal(number, self._handlers[number])
            signal.raise_signal(number)
            signal.signal(number, self._hold)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in self.pending:
            self.pending.clear()
            raise KeyboardInterrupt  # A second Ctrl-C does not wait for the checkpoint.
        self.pending.append(number)
