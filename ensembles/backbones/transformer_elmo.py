"""SingleEns's TFM:ELMo: the inputs of Peters et al.'s (2018) tagger, Linear-ReLU-LayerNorm, and the Transformer."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Network, Stream
from ensembles.backbones.transformer import Rate, TransformerNetwork
from ensembles.backbones.transformer_frozen import TransformerOverEncoder
from ensembles.backbones.transformer_glove import Dimension, copy_glove
from ensembles.core.examples import Column, Inputs, Raw, Shape, gather
from ensembles.frozen import Pretrained, bert, elmo
from ensembles.frozen.features import Encoder, RandomEncoder, feature_column
from ensembles.frozen.glove import load_glove
from ensembles.store.resources import Resources

CHARACTER_WIDTH = 16
KERNEL = 3
MAX_BYTES = 20
BYTE_VALUES = 256


class TransformerElmo(TransformerOverEncoder):
    """`encoder` is an ELMo, or a Hugging Face encoder of which three layers take the place of ELMo's three."""

    kinds = frozenset({"tags"})
    widths = elmo.WIDTHS | bert.WIDTHS

    glove: Dimension
    """The width of the word vectors, which start from GloVe."""
    train_words: bool = True
    character_filters: PositiveInt
    embedding_dropout: Rate

    def build(self, shape: Shape, outputs: int) -> Network:
        embedder = WordFeatures(self, len(shape.vocabulary))
        return TransformerNetwork(self, shape, embedder, outputs, std=1.0)

    def scaled(self, factor: float) -> Backbone:
        """GloVe's vectors cannot be narrowed, so a narrower network keeps them frozen."""
        is_narrowed = factor < 1
        scaled = super().scaled(factor)
        return scaled.replace(train_words=self.train_words and not is_narrowed)

    def load_pretrained(self, network: Network, shape: Shape, resources: Resources) -> None:
        copy_glove(network, shape, resources)

    def load_encoder(self, resources: Resources) -> Encoder:
        if resources.stand_in:
            return RandomEncoder((elmo.LAYERS, self.feature_width))
        if self.encoder.startswith(elmo.PREFIX):
            return elmo.load_elmo(self.encoder, self.feature_width, resources)
        model = bert.load_bert(self.encoder, self.feature_width, resources)
        return bert.WordEncoder(model, elmo.LAYERS)

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        return [*self.encoders(resources), load_glove(self.glove, resources).reference]

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        layers = feature_column("layers", self.load_encoder(resources), raw, resources)
        return [CharacterColumn(raw.values, resources.device), layers]


class CharacterColumn(Column):
    """Gives "characters" [B, T, MAX_BYTES]: each word's first UTF-8 bytes with their case, then zeros."""

    def __init__(self, sentences: Sequence[Sequence[str]], device: torch.device) -> None:
        self.counts = np.array([len(words) for words in sentences])
        # NumPy's strings of a fixed width cut a long word, and fill a short one with zeros.
        table = np.zeros((len(sentences), self.counts.max()), dtype=f"S{MAX_BYTES}")
        for row, words in zip(table, sentences, strict=True):
            row[: len(words)] = [word.encode(errors="ignore") for word in words]
        word_bytes = table[..., None].view(np.uint8)  # [sentences, T, MAX_BYTES]
        self.table = torch.from_numpy(word_bytes).to(device)

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        longest = self.counts[rows].max()
        word_bytes = gather(self.table[:, :longest], rows)
        return {"characters": word_bytes.long()}


class ScalarMix(nn.Module):
    """Peters et al.'s Eq. 1: gamma times the layers [..., L, D], weighted by softmax(s)."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.s = nn.Parameter(torch.zeros(layers))
        self.gamma = nn.Parameter(torch.ones(()))

    def forward(self, layers: Tensor) -> Tensor:
        weights = self.gamma * self.s.softmax(0)
        weights = weights.expand(*layers.shape[:-2], 1, -1)  # One row for each word, so that a product mixes them.
        return (weights @ layers).squeeze(-2)


class WordFeatures(nn.Module):
    def __init__(self, settings: TransformerElmo, vocabulary: int) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary, settings.glove).requires_grad_(settings.train_words)
        self.characters = nn.Embedding(BYTE_VALUES, CHARACTER_WIDTH, padding_idx=0)
        self.convolution = nn.Conv1d(CHARACTER_WIDTH, settings.character_filters, KERNEL, padding=KERNEL // 2)
        self.mix = ScalarMix(elmo.LAYERS)
        self.projection = nn.Sequential(
            nn.Dropout(settings.embedding_dropout),
            nn.Linear(settings.feature_width + settings.glove + settings.character_filters, settings.width),
            nn.ReLU(),
            nn.LayerNorm(settings.width),
        )

    def forward(self, inputs: Inputs) -> Stream:
        words = self.table(inputs["x"])  # [B, T, glove]

        # Each word's spelling: a convolution over its bytes, and each filter's strongest response.
        word_bytes = inputs["characters"].flatten(0, 1)  # [B * T, MAX_BYTES]
        characters = self.characters(word_bytes)  # [B * T, MAX_BYTES, CHARACTER_WIDTH]
        responses = self.convolution(characters.transpose(1, 2))  # [B * T, filters, MAX_BYTES]
        strongest = responses.max(dim=2).values
        spellings = F.relu(strongest)
        spellings = spellings.unflatten(0, words.shape[:2])  # [B, T, filters]

        mixed_layers = self.mix(inputs["layers"])  # [B, T, feature_width]
        features = torch.cat((mixed_layers, words, spellings), dim=2)
        return Stream(self.projection(features), inputs["mask"])
