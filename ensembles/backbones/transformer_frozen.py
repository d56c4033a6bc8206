"""What the Transformers over a frozen encoder share."""

from abc import abstractmethod
from typing import ClassVar, Self

from pydantic import PositiveInt, model_validator

from ensembles.backbones.transformer import Transformer
from ensembles.frozen import Pretrained
from ensembles.frozen.features import Encoder
from ensembles.store.resources import Resources


class TransformerOverEncoder(Transformer):
    widths: ClassVar[dict[str, int]]
    """The hidden sizes of the known encoders, by name. Any other encoder needs `encoder_width`."""

    encoder: str
    encoder_width: PositiveInt | None = None

    @model_validator(mode="after")
    def _width_is_known(self) -> Self:
        if self.encoder_width is None and self.encoder not in self.widths:
            raise ValueError(
                f"backbone.encoder={self.encoder} needs backbone.encoder_width, its hidden size. "
                f"These need none: {', '.join(self.widths)}"
            )
        return self

    @property
    def feature_width(self) -> int:
        return self.encoder_width or self.widths[self.encoder]

    @abstractmethod
    def load_encoder(self, resources: Resources) -> Encoder: ...

    def encoders(self, resources: Resources) -> list[Pretrained]:
        return [self.load_encoder(resources).reference]

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        return self.encoders(resources)
