"""SingleEns's TFM:BERT: the BERT-fused encoder with drop-net (Zhu et al. 2020), over a frozen BERT's last layer."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from ensembles.backbones.base import Network, Stream
from ensembles.backbones.transformer import Attention, Layer, Transformer, TransformerNetwork
from ensembles.backbones.transformer_frozen import TransformerOverEncoder
from ensembles.core.examples import Column, Inputs, Raw, Shape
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
        def fused_layer(settings: Transformer) -> FusedLayer:
            return FusedLayer(self)  # The same object as `settings`, but typed with BERT's options.

        embedder = BertStates(self.feature_width, self.width)
        network = TransformerNetwork(self, shape, embedder, outputs, std=PROJECTED_STD, layer=fused_layer)
        network.shares_context = True
        return network

    def load_encoder(self, resources: Resources) -> Encoder:
        if resources.stand_in:
            return RandomEncoder((self.feature_width,), lambda text: ["[CLS]", *text.split()])
        model = bert.load_bert(self.encoder, self.feature_width, resources)
        return bert.PieceEncoder(model, self.max_pieces)

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        """BERT's states take the place of the data set's word ids."""
        return [feature_column("x", self.load_encoder(resources), raw, resources)]


class BertStates(nn.Module):
    """Projects BERT's states to start the stream. Its `context` keeps the originals, which no method changes."""

    def __init__(self, bert_width: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(bert_width, width)

    def forward(self, inputs: Inputs) -> Stream:
        states = inputs["x"]
        mask = inputs["mask"]
        device = states.device.type
        if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
            states = states.to(torch.get_autocast_dtype(device))  # Once, and not in every layer.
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
        # In tensor operations, since an `if` on the draw would make the host wait for a GPU.
        draw = torch.rand((), device=device)
        uses_bert = draw >= self.drop_net
        uses_bert_alone = draw >= 1 - self.drop_net
        return (uses_bert.float() + uses_bert_alone.float()) / 2

    def attend(self, x: Tensor, stream: Stream) -> Tensor:
        share = self.bert_share(x.device)
        from_bert = self._from_bert(share, x, stream.context["states"], stream.context["mask"])
        from_itself = self._branch(self.attention, 1 - share, x, x, stream.mask)
        return from_itself + from_bert

    def _from_bert(self, share: Tensor | float, x: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        """`x` may hold several copies of the batch whose `states` these are, as SingleEns's members make them.

        Making keys and values of the wide states is most of a layer's work. So an example's copies attend together, as
        one long sequence of queries, and that work is done once.
        """
        examples = states.shape[0]
        if x.shape[0] == examples:
            return self._branch(self.to_bert, share, x, states, mask)
        by_example = x.unflatten(0, (-1, examples)).transpose(0, 1)  # [B, copies, T, D]
        queries = by_example.flatten(1, 2)  # [B, copies * T, D]
        attended = self._branch(self.to_bert, share, queries, states, mask)
        by_copy = attended.view(by_example.shape).transpose(0, 1)  # [copies, B, T, D]
        return by_copy.flatten(0, 1)

    def _branch(
        self, attention: Attention, share: Tensor | float, x: Tensor, memory: Tensor, mask: Tensor | None
    ) -> Tensor:
        """One attention's output after dropout, times its share.

        A CPU can read the share without waiting, and so skips an attention that it would multiply by zero.
        The weights still get their gradient of zero, on which Adam moves them, and dropout still draws its numbers.
        """
        # Attention's own dropout would draw other numbers if skipped, and the FLOP counter must see both branches.
        may_skip = self.training and x.is_cpu and not attention.dropout and not is_in_torch_dispatch_mode()
        if may_skip and share == 0:
            zeros = self.dropout(torch.zeros_like(x))
            all_weights = sum(weights.sum() for weights in attention.parameters())
            return zeros + 0 * all_weights
        return share * self.dropout(attention(x, memory, mask))
