"""Texts and tagged sentences as the pieces of a pretrained encoder's own tokenizer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor

from ensembles.core.errors import require
from ensembles.core.examples import PAIR_SEPARATOR, Column, Kind, Raw, Shape, to_device
from ensembles.data.base import Data, Preprocessor
from ensembles.data.tagged import check_sentences
from ensembles.data.text import CUT_TO_WORDS
from ensembles.frozen.hugging_face import Blueprint

MOST_CHARACTERS_PER_PIECE = 100
"""A text is cut by this measure first, so that a huge one costs no time."""
NO_PIECE = -1
"""The id of a position that holds no piece."""


class PieceColumn(Column):
    """Gives the ids "x", the "piece_mask" and the "segments" [B, P], and a "mask" of whatever gets a score.

    For tagging that is words [B, T], and "first_pieces" [B, T] has the position at which each begins.
    """

    lengths: np.ndarray

    def __init__(
        self,
        ids: Sequence[Sequence[int]],
        device: torch.device,
        segments: Sequence[Sequence[int]] | None = None,
        first_pieces: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.device = device
        self.ids = _compact(ids)
        self.lengths = np.array([len(row) for row in ids])
        self.segments = None if segments is None else _compact(segments)
        self.first_pieces = None if first_pieces is None else _compact(first_pieces)

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        ids = self._padded(self.ids, rows)
        inputs = {"x": ids.clamp(min=0), "piece_mask": ids != NO_PIECE, "mask": ids != NO_PIECE}
        if self.segments is not None:
            inputs["segments"] = self._padded(self.segments, rows).clamp(min=0)
        if self.first_pieces is not None:
            first_pieces = self._padded(self.first_pieces, rows)
            inputs["first_pieces"] = first_pieces.clamp(min=0)
            inputs["mask"] = first_pieces != NO_PIECE
        return inputs

    def _padded(self, values: Sequence[np.ndarray], rows: np.ndarray) -> Tensor:
        longest = max(len(values[row]) for row in rows)
        table = np.full((len(rows), longest), NO_PIECE, dtype=np.int64)
        for line, row in zip(table, rows, strict=True):
            line[: len(values[row])] = values[row]
        return to_device(torch.from_numpy(table), self.device)


def _compact(rows: Sequence[Sequence[int]]) -> list[np.ndarray]:
    return [np.array(row, dtype=np.int32) for row in rows]


@lru_cache(maxsize=2)
def _tokenizer(stored: str, max_pieces: int) -> Any:
    tokenizer = require("tokenizers", "text").Tokenizer.from_str(stored)
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_pieces)
    return tokenizer


class Pieces(Preprocessor):
    blueprint: Blueprint
    tagging: bool
    vocabulary: tuple[str, ...] = ()
    """For tagging, these are the training rows' words, by which `predict` splits a plain sentence."""

    @model_validator(mode="after")
    def _tokenizer_loads(self) -> Self:
        _tokenizer(self.blueprint.tokenizer, self.blueprint.max_pieces)
        return self

    @property
    def tokenizer(self) -> Any:
        return _tokenizer(self.blueprint.tokenizer, self.blueprint.max_pieces)

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        return Shape(
            kind=kind,
            classes=classes,
            size=(self.blueprint.max_pieces,),
            vocabulary=self.vocabulary,
            architecture=self.blueprint.architecture,
        )

    def column(self, raw: Raw, device: torch.device) -> PieceColumn:
        if self.tagging:
            return self._sentences(raw, device)
        ids = []
        segments = []
        longest = MOST_CHARACTERS_PER_PIECE * self.blueprint.max_pieces
        for example in raw.values:
            texts = [text[:longest] for text in example.split(PAIR_SEPARATOR, 1)]
            encoding = self.tokenizer.encode(*texts)
            ids.append(encoding.ids)
            segments.append(encoding.type_ids)
        return PieceColumn(ids, device, segments=segments)

    def _sentences(self, raw: Raw, device: torch.device) -> PieceColumn:
        """Every word needs its tag, so a long sentence takes several windows of `max_pieces`, one after the other."""
        check_sentences(raw)
        window = self.blueprint.max_pieces
        opening, closing = self.tokenizer.encode("").ids
        distinct_words = set(chain.from_iterable(raw.values))
        pieces = {word: self._pieces_of(word) for word in distinct_words}
        all_ids = []
        all_first_pieces = []
        for words in raw.values:
            ids = [opening]
            first_pieces = []
            end = window
            for word in words:
                if len(ids) + len(pieces[word]) >= end:
                    ids.append(closing)
                    ids += [NO_PIECE] * (end - len(ids))
                    ids.append(opening)
                    end += window
                first_pieces.append(len(ids))
                ids += pieces[word]
            all_ids.append([*ids, closing])
            all_first_pieces.append(first_pieces)
        return PieceColumn(all_ids, device, first_pieces=all_first_pieces)

    def _pieces_of(self, word: str) -> list[int]:
        """RoBERTa's pieces include the space before a word, and other tokenizers ignore it."""
        ids = self.tokenizer.encode(f" {word}", add_special_tokens=False).ids
        room = self.blueprint.max_pieces - 2  # A window also holds its opening and its closing piece.
        return ids[:room] or [self.blueprint.unknown_id]


def in_pieces(data: Data, blueprint: Blueprint, device: torch.device) -> Data:
    """The same splits, with an encoder's pieces in place of the data set's own words."""
    tagging = data.shape.per_token
    pieces = Pieces(blueprint=blueprint, tagging=tagging, vocabulary=data.shape.vocabulary if tagging else ())
    column = pieces.column(data.raw, device)
    shape = pieces.shape(data.shape.kind, data.shape.classes).replace(task=data.shape.task, target=data.shape.target)
    splits = {part: replace(split, columns=(column,)) for part, split in data.splits.items()}
    notes = [note for note in data.notes if CUT_TO_WORDS not in note]
    full = np.count_nonzero(column.lengths == blueprint.max_pieces)
    if full and not tagging:
        notes.append(
            f"at the limit of {blueprint.max_pieces} pieces (backbone.max_pieces), and cut there: {full:,} texts"
        )
    return replace(data, preprocessor=pieces, shape=shape, splits=splits, notes=tuple(notes))
