"""backbone=hf: a Hugging Face encoder, all of which is fine-tuned under a new head."""

from dataclasses import replace
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Network, Stream
from ensembles.core.errors import UserError
from ensembles.core.examples import Inputs, Shape
from ensembles.frozen import Pretrained
from ensembles.frozen.hugging_face import (
    FEWEST_PIECES,
    Blueprint,
    Checkpoint,
    build_encoder,
    load_checkpoint,
    stand_in_blueprint,
)
from ensembles.store.resources import Resources

HEAD_DROPOUT = 0.1
NEW_WEIGHTS_STD = 0.02
"""BERT's own, for the head and for a method's new tokens."""


class HuggingFace(Backbone):
    kinds = frozenset({"text", "tags"})

    model: str | None
    """A hub id, or a folder that `save_pretrained` has written."""
    max_pieces: int = Field(ge=FEWEST_PIECES)
    """A longer text is cut, and a longer tagged sentence is read in windows. The model's own limit holds too."""

    def build(self, shape: Shape, outputs: int) -> Network:
        assert shape.architecture is not None
        return EncoderNetwork(build_encoder(shape.architecture), shape, outputs)

    def blueprint(self, resources: Resources) -> Blueprint:
        if resources.stand_in:
            return stand_in_blueprint(self.max_pieces)
        return self._checkpoint(resources).blueprint(self.max_pieces)

    def load_pretrained(self, network: Any, shape: Shape, resources: Resources) -> None:
        if resources.stand_in:
            return
        bert = self._checkpoint(resources).bert
        network.encoder.load_state_dict(bert.module.state_dict())
        if network.pooler is not None and bert.pooler is not None:
            network.pooler.load_state_dict(bert.pooler.state_dict())

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        return [] if resources.stand_in else [self._checkpoint(resources).reference]

    def _checkpoint(self, resources: Resources) -> Checkpoint:
        if not self.model:
            raise UserError("backbone=hf needs a hub id or a folder, as in backbone.model=FacebookAI/roberta-base.")
        return load_checkpoint(self.model, resources)


class EncoderNetwork(Network):
    """The stream starts as the pieces' embeddings, to which the encoder adds those of positions and segments.

    The heads are BERT's. A text is scored from its first piece, through a pooler, and a word from its own first piece.
    """

    embedding_std = NEW_WEIGHTS_STD

    def __init__(self, encoder: Any, shape: Shape, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        (self.window,) = shape.size
        self.embedding_width = encoder.get_input_embeddings().embedding_dim
        self.hidden_width = encoder.config.hidden_size
        self.reads_segments = getattr(encoder.config, "type_vocab_size", 0) > 1
        self.pooler = None if shape.per_token else _new_layer(self.hidden_width, self.hidden_width)
        self.dropout = nn.Dropout(HEAD_DROPOUT)
        self.output = _new_layer(self.hidden_width, outputs)

    def embed(self, inputs: Inputs) -> Stream:
        ids = inputs["x"]
        context = {"segments": inputs.get("segments", torch.zeros_like(ids))}
        if "first_pieces" in inputs:
            context["first_pieces"] = inputs["first_pieces"]
        embedding_table = self.encoder.get_input_embeddings()
        return Stream(embedding_table(ids), inputs["piece_mask"], context)

    def encode(self, stream: Stream) -> Stream:
        """A method may have put tokens of its own in front of the pieces. They stay there in the stream."""
        assert stream.mask is not None
        segments = stream.context["segments"]
        length = segments.shape[1]
        added = stream.values.shape[1] - length
        tokens = stream.values[:, :added]
        pieces = stream.values[:, added:]
        mask = stream.mask[:, added:]
        if length <= self.window:
            states = self._read(tokens, pieces, mask, segments)
        else:
            states = self._read_in_windows(tokens, pieces, mask)
        return replace(stream, values=states)

    def _read(self, tokens: Tensor, pieces: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        """The states of the added tokens, and then of the pieces. [CLS] is read first, where pretraining had it."""
        added = tokens.shape[1]
        cls_piece = pieces[:, :1]
        other_pieces = pieces[:, 1:]
        inputs = {
            "inputs_embeds": torch.cat((cls_piece, tokens, other_pieces), dim=1),
            "attention_mask": F.pad(mask, (added, 0), value=True).long(),
        }
        if self.reads_segments:
            inputs["token_type_ids"] = F.pad(segments, (added, 0))
        states = self.encoder(**inputs).last_hidden_state
        of_cls, of_tokens, of_other_pieces = states.tensor_split([1, 1 + added], dim=1)
        return torch.cat((of_tokens, of_cls, of_other_pieces), dim=1)

    def _read_in_windows(self, tokens: Tensor, pieces: Tensor, mask: Tensor) -> Tensor:
        """As `_read`, for sentences of several windows. Each window is read alone, with the added tokens."""
        examples, length = mask.shape
        added = tokens.shape[1]
        padding = -length % self.window  # What the last window lacks.
        windows = (length + padding) // self.window

        # Each window becomes a row of the batch.
        pieces = F.pad(pieces, (0, 0, 0, padding))
        pieces = pieces.reshape(examples * windows, self.window, -1)
        mask = F.pad(mask, (0, padding))
        mask = mask.reshape(examples * windows, self.window)
        tokens = tokens.repeat_interleave(windows, dim=0)

        # A window of nothing but padding is not read, and its states stay zero.
        used = mask.any(1)
        used_mask = mask[used]
        segments = torch.zeros_like(used_mask, dtype=torch.long)
        used_states = self._read(tokens[used], pieces[used], used_mask, segments)
        states = used_states.new_zeros(examples * windows, *used_states.shape[1:])
        states[used] = used_states

        states = states.unflatten(0, (examples, windows))  # [B, windows, added + window, D]
        of_tokens = states[:, 0, :added]  # As the first window has read them.
        of_padded_pieces = states[:, :, added:].flatten(1, 2)  # [B, length + padding, D]
        return torch.cat((of_tokens, of_padded_pieces[:, :length]), dim=1)

    def head(self, stream: Stream) -> Tensor:
        if self.pooler is None:
            first_pieces = stream.context["first_pieces"]  # [B, words]
            features = stream.values.take_along_dim(first_pieces[..., None], dim=1)
        else:
            cls_state = stream.values[:, 0]
            features = self.pooler(cls_state).tanh()
        return self.output(self.dropout(features))


def _new_layer(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=NEW_WEIGHTS_STD)
    nn.init.zeros_(layer.bias)
    return layer
