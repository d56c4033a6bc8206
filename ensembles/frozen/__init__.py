"""Pretrained models: frozen encoders, and the weights from which fine-tuning starts."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Pretrained:
    """How a run refers to pretrained weights."""

    name: str
    checksum: str
    """A hash of the weights' values. It is part of the run's identity."""
    parameters: int
    """Frozen parameters that are not stored in the run's folder."""
    released_checksum: str = field(default="", compare=False)
    """The checksum that the first release recorded for the same features, if it differs. Its runs still match it."""

    def recorded(self) -> dict[str, str | int]:
        return {"name": self.name, "checksum": self.checksum, "parameters": self.parameters}
