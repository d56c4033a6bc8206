"""Members of different architectures in one ensemble (SANE's Appendix D)."""

from pydantic import Field, field_validator

from ensembles.backbones.base import Backbone, Network
from ensembles.core.examples import Shape
from ensembles.frozen import Pretrained
from ensembles.store.resources import Resources


class Mixed(Backbone):
    kinds = frozenset({"image"})

    members: tuple[Backbone, ...] = Field(min_length=1)
    """An ensemble with more members cycles through them, and a method with one network takes the first."""

    @field_validator("members")
    @classmethod
    def _take_images(cls, members: tuple[Backbone, ...]) -> tuple[Backbone, ...]:
        unfit = [member.name for member in members if "image" not in member.kinds]
        if unfit:
            raise ValueError(f"holds {', '.join(unfit)}, which does not work on images")
        return members

    def build(self, shape: Shape, outputs: int) -> Network:
        return self.for_member(0).build(shape, outputs)

    def for_member(self, member: int) -> Backbone:
        return self.members[member % len(self.members)]

    @property
    def opaque(self) -> bool:
        return any(member.opaque for member in self.members)

    def after(self, preprocessor: object) -> Backbone:
        return self.replace(members=tuple(member.after(preprocessor) for member in self.members))

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        references = []
        for member in self.members:
            references.extend(member.pretrained(resources))
        return list(dict.fromkeys(references))  # Each once, in order.
