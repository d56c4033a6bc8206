"""Pretrained models: frozen encoders, and the weights from which fine-tuning starts."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Pretrained:
    """How a run refers to pretrained weights."""

    name: str
    checksum: str
    """Of the weights' values. It is part of the run's identity."""
    parameters: int
    """Frozen parameters that are not stored in the run's folder."""
    released_checksum: str = field(default="", compare=False)
    """If the first release gave the same features another checksum, this is it. Its runs predict with these weights."""

    def recorded(self) -> dict[str, str | int]:
        return {"name": self.name, "checksum": self.checksum, "parameters": self.parameters}
