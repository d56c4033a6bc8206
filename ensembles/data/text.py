"""Text as tensors: lower-cased words, with a vocabulary from the training rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import ClassVar

import numpy as np
import regex
import torch
from pydantic import PositiveInt
from torch import Tensor

from ensembles.core.examples import PAIR_SEPARATOR, Column, Kind, Raw, Shape, gather
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Dataset, Preprocessor

SPECIAL = ("<pad>", "<unknown>")
PAD, UNKNOWN = range(len(SPECIAL))
SECOND_TEXT = "<second text>"
"""The word that opens the second text of a pair. No text yields it, since it holds a space."""
CUT_TO_WORDS = "(dataset.max_words)"
"""It marks the note on texts that were cut, which does not hold for a backbone with its own tokenizer."""
# Clitics are split off, as in the Penn Treebank and so in GloVe: "doesn't" is "does" and "n't".
_NOT = r"n't\b"
_OTHER_CLITIC = r"(?<=\w)'(?:s|re|ve|ll|d|m)\b"  # The "'ll" of "we'll"
_SYMBOL = r"[^\w\s]"
_WORD = re.compile(rf"\w+(?={_NOT})|{_NOT}|{_OTHER_CLITIC}|\w+|{_SYMBOL}")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER_OR_DIGIT = r"[\p{L}\p{N}_]"
_MARKS = r"[\p{M}\u200c\u200d]*"  # Accents, vowel signs, and the two joiners without a width
_LETTERS = f"(?:(?![{_UNSPACED}]){_LETTER_OR_DIGIT}{_MARKS})+"
_ANY_CHARACTER = r"(?=\S)\X"  # With its marks, and no space
_WORD_IN_ANY_SCRIPT = regex.compile(f"{_LETTERS}(?={_NOT})|{_NOT}|{_OTHER_CLITIC}|{_LETTERS}|{_ANY_CHARACTER}")


def tokenize(text: str, any_script: bool = False) -> list[str]:
    """With `any_script`, vowel signs stay in their words, and a script without spaces is cut into its characters."""
    pattern = _WORD_IN_ANY_SCRIPT if any_script and not text.isascii() else _WORD
    return pattern.findall(text.lower().replace("’", "'"))


def first_words(example: str, most: int, any_script: bool) -> list[str]:
    """The words of a text or a pair, up to `most`. In a pair, the longer text gives way first."""
    if PAIR_SEPARATOR not in example:
        return tokenize(example, any_script)[:most]
    first, second = (tokenize(text, any_script) for text in example.split(PAIR_SEPARATOR, 1))
    room = most - 1  # SECOND_TEXT counts as a word.
    room_for_first = max(room // 2, room - len(second))
    first = first[:room_for_first]
    second = second[: room - len(first)]
    return [*first, SECOND_TEXT, *second]


def as_examples(*columns: Iterable[str]) -> list[str]:
    """The cleaned texts of one column, or the pairs of two."""
    return [PAIR_SEPARATOR.join(map(clean_text, texts)) for texts in zip(*columns, strict=True)]


def clean_text(text: str) -> str:
    """The same text, whichever way its spaces and accents were typed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def build_vocabulary(sentences: Iterable[Sequence[str]], size: int) -> tuple[str, ...]:
    """The special entries, then the `size` commonest words. Ties go by spelling, so row order does not matter."""
    counts = Counter(word for word in chain.from_iterable(sentences) if word not in SPECIAL)
    commonest_first = sorted(counts, key=lambda word: (-counts[word], word))
    return (*SPECIAL, *commonest_first[:size])


class WordColumn(Column):
    """Word ids. A batch is as wide as its longest sentence, and an empty sentence is one unknown word."""

    lengths: np.ndarray

    def __init__(self, sentences: Sequence[Sequence[str]], vocabulary: Sequence[str], device: torch.device) -> None:
        ids = {word: index for index, word in enumerate(vocabulary) if index != PAD}
        self.lengths = np.array([max(len(words), 1) for words in sentences])
        table = np.full((len(sentences), self.lengths.max()), PAD, dtype=np.int32)
        for row, words in zip(table, sentences, strict=True):
            word_ids = [ids.get(word, UNKNOWN) for word in words] or [UNKNOWN]
            row[: len(word_ids)] = word_ids
        self.ids = torch.from_numpy(table).to(device)

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        longest = self.lengths[rows].max()
        ids = gather(self.ids[:, :longest], rows)
        return {"x": ids, "mask": ids != PAD}


class TextEncoder(Preprocessor):
    vocabulary: tuple[str, ...]
    max_words: int
    any_script: bool = False

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        return Shape(kind=kind, classes=classes, vocabulary=self.vocabulary)

    def column(self, raw: Raw, device: torch.device) -> Column:
        sentences = [first_words(text, self.max_words, self.any_script) for text in raw.values]
        return WordColumn(sentences, self.vocabulary, device)


class TextDataset(Dataset):
    kind = "text"
    any_script: ClassVar[bool] = False
    """Whether the texts may be in other scripts than Latin."""

    vocabulary_size: PositiveInt
    max_words: PositiveInt
    """Longer texts are cut to their first words."""

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        sentences = (first_words(text, self.max_words, self.any_script) for text in raw.take(train).values)
        vocabulary = build_vocabulary(sentences, self.vocabulary_size)
        return TextEncoder(vocabulary=vocabulary, max_words=self.max_words, any_script=self.any_script)


def generate_texts(size: int, classes: Sequence[str]) -> Corpus:
    """Sentences of filler words with a few cue words, most of which belong to the sentence's class."""
    random = generator("texts")
    labels = np.arange(size) % len(classes)
    texts = []
    for label in labels:
        is_true_cue = random.random(3) < 0.8
        random_cues = random.integers(len(classes), size=3)
        cues = np.where(is_true_cue, label, random_cues)
        words = [f"cue{cue}x{random.integers(8)}" for cue in cues]
        words += [f"word{index}" for index in random.integers(100, size=random.integers(2, 12))]
        texts.append(" ".join(random.permutation(words)))
    return Corpus(Raw(texts), labels, tuple(classes))
