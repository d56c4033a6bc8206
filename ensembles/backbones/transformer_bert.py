"""SingleEns's TFM:BERT: the BERT-fused encoder with drop-net (Zhu et al. 2020), over a frozen BERT's last layer."""

import torch
from pydantic import Field
from torch import Tensor, nn

from ensembles.backbones.base import Network, Stream
from ensembles.backbones.transformer import Attention, Layer, TransformerNetwork
from ensembles.backbones.transformer_frozen import TransformerOverEncoder
from ensembles.examples import Column, Inputs, Raw, Shape
from ensembles.frozen import bert
from ensembles.frozen.features import Encoder, RandomEncoder, feature_column
from ensembles.store.resources import Resources

PROJECTED_STD = 0.3
"""Roughly the spread of BERT's last layer after a newly initialised linear layer."""


class TransformerBert(TransformerOverEncoder):
    kinds = frozenset({"text"})
    widths = bert.WIDTHS

    max_pieces: int = Field(ge=3)
    """Longer texts are cut to their first pieces. [CLS] and [SEP] count."""
    drop_net: float = Field(ge=0, le=0.5)
    """The chance that a layer uses self-attention alone in a training step, and likewise attention to BERT alone."""

    def build(self, shape: Shape, outputs: int) -> Network:
        embedder = BertStates(self.feature_width, self.width)
        return TransformerNetwork(self, shape, embedder, outputs, std=PROJECTED_STD, layer=lambda _: FusedLayer(self))

    def load_encoder(self, resources: Resources) -> Encoder:
        if resources.stand_in:
            return RandomEncoder((self.feature_width,), lambda text: ["[CLS]", *text.split()])
        return bert.PieceEncoder(bert.load_bert(self.encoder, self.feature_width, resources), self.max_pieces)

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        """BERT's states take the place of the data set's word ids."""
        return [feature_column("x", self.load_encoder(resources), raw, resources)]


class BertStates(nn.Module):
    """The stream starts from the states, projected. They also travel beside it, untouched by any tag or vector."""

    def __init__(self, bert_width: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(bert_width, width)

    def forward(self, inputs: Inputs) -> Stream:
        states, mask = inputs["x"], inputs["mask"]
        return Stream(self.projection(states), mask, {"states": states, "mask": mask})


class FusedLayer(Layer):
    def __init__(self, settings: TransformerBert) -> None:
        super().__init__(settings)
        self.drop_net = settings.drop_net
        self.to_bert = Attention(settings.width, settings.heads, settings.attention_dropout, settings.feature_width)

    def bert_share(self, device: torch.device) -> Tensor | float:
        """Drop-net: 0, 1 or a half, drawn once for the whole batch. Always a half when predicting."""
        if not self.training:
            return 0.5
        u = torch.rand((), device=device)
        return ((u >= self.drop_net).float() + (u >= 1 - self.drop_net).float()) / 2

    def attend(self, x: Tensor, stream: Stream) -> Tensor:
        share = self.bert_share(x.device)
        from_bert = self.dropout(self.to_bert(x, stream.context["states"], stream.context["mask"]))
        return (1 - share) * super().attend(x, stream) + share * from_bert
