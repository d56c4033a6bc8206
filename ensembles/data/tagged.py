"""Sentences with a tag on every word. Whatever scheme they came in, they are held as BIOES."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt

from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Kind, Raw, Shape
from ensembles.core.seeding import generator
from ensembles.core.spans import OUTSIDE, UNSEEN, bioes_tags, to_bioes
from ensembles.data.base import Corpus, Dataset, Preprocessor, consecutive
from ensembles.data.text import WordColumn, build_vocabulary


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]


class SentenceEncoder(Preprocessor):
    """Lower-cased word ids. Nothing is cut off, since every word needs its tag."""

    vocabulary: tuple[str, ...]

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        return Shape(kind=kind, classes=classes, vocabulary=self.vocabulary)

    def column(self, raw: Raw, device: torch.device) -> Column:
        check_sentences(raw)
        return WordColumn(_lower_cased(raw), self.vocabulary, device)


def check_sentences(raw: Raw) -> None:
    for number, words in enumerate(raw.values, 1):
        if isinstance(words, str) or not len(words):
            raise UserError(f"Sentence {number} is {words!r}, where a tagger needs a list of one or more words.")


class TaggedDataset(Dataset):
    kind = "tags"

    vocabulary_size: PositiveInt

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        return SentenceEncoder(vocabulary=build_vocabulary(_lower_cased(raw.take(train)), self.vocabulary_size))


def tagged_corpus(parts: Mapping[str, Sequence[Sentence]], kinds: Sequence[str]) -> Corpus:
    """`kinds` are the types of span that the model learns. The tags of the type `UNSEEN` get ids beyond its classes."""
    sentences = list(chain.from_iterable(parts.values()))
    classes = bioes_tags(kinds)
    ids = {tag: index for index, tag in enumerate(bioes_tags([*kinds, UNSEEN]))}
    longest = max(len(sentence.tags) for sentence in sentences)
    labels = np.full((len(sentences), longest), -1)
    for row, sentence in zip(labels, sentences, strict=True):
        row[: len(sentence.tags)] = [ids[tag] for tag in to_bioes(sentence.tags)]
    rows = consecutive(**{part: len(members) for part, members in parts.items()})
    return Corpus(Raw([sentence.words for sentence in sentences]), labels, classes, rows)


def generate_tagged(kinds: Sequence[str], **sizes: int) -> Corpus:
    """Filler words around spans of one to three names. A fifth of the names could belong to any type."""
    random = generator("tagged")

    def sentence() -> Sentence:
        words = []
        tags = []
        for kind in random.integers(len(kinds), size=random.integers(1, 4)):
            for position in range(random.integers(1, 4)):
                cue = kind if random.random() < 0.8 else ""
                words.append(f"Name{cue}x{random.integers(8)}")
                prefix = "B" if position == 0 else "I"
                tags.append(f"{prefix}-{kinds[kind]}")
            for filler in random.integers(50, size=random.integers(1, 4)):
                words.append(f"word{filler}")
                tags.append(OUTSIDE)
        return Sentence(words, tags)

    return tagged_corpus({part: [sentence() for _ in range(size)] for part, size in sizes.items()}, kinds)


def _lower_cased(raw: Raw) -> list[list[str]]:
    return [[word.lower() for word in words] for words in raw.values]
