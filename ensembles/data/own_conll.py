"""dataset=conll: the user's own tagged sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import PositiveInt

from ensembles.data.base import Corpus
from ensembles.data.conll import sentence_lines
from ensembles.data.header import key, listed
from ensembles.data.own import Name, OwnCorpus, OwnDataset
from ensembles.data.parquet import is_parquet, parquet_columns
from ensembles.data.schemes import Scheme, detect_scheme
from ensembles.data.sheets import Layout, read_blocks
from ensembles.data.tagged import Sentence, TaggedDataset, tagged_corpus
from ensembles.errors import UserError
from ensembles.spans import OUTSIDE, PREFIXES
from ensembles.store.resources import Resources

MOST_WORDS = 2000
MOST_TYPES = 200
MOST_SLOTS = 500_000_000
"""Sentences times the longest one's length."""
Tagged = list[tuple[str, str, str]]
"""A sentence: where each word stands in its file, the word, and its tag as written."""


class OwnConll(OwnDataset, TaggedDataset):
    expects = "a file with a word and its tag on each line, and an empty line between sentences"

    words: PositiveInt | Name | None = None
    target: PositiveInt | Name | None = None
    """The columns of the words and of the tags: numbers from 1, or names in Parquet."""
    scheme: Scheme | None = None
    encoding: str | None = None

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        given = {part: self._sentences(path) for part, path in self.parts(resources).items()}
        tags = Counter(tag for sentence in given["train"] for _, _, tag in sentence)
        spanned = sum(count for tag, count in tags.items() if _is_span(tag))
        plain = self.scheme == "plain" if self.scheme else 2 * spanned < tags.total() - tags["O"] - tags["o"]
        types: dict[str, str] = {}
        for tag, _ in tags.most_common():
            if tag.upper() != OUTSIDE and (plain or _is_span(tag)):
                types.setdefault((tag if plain else tag[2:]).casefold(), tag if plain else tag[2:])
        if not 0 < len(types) <= MOST_TYPES:
            raise UserError(
                f"{files[0]} has {len(types):,} types of tag besides O, where 1 to {MOST_TYPES} are possible. "
                "Does dataset.target give the tags' column?"
            )
        parts = {part: [_tagged(each, types, plain) for each in sentences] for part, sentences in given.items()}
        lengths = [len(sentence) for sentences in given.values() for sentence in sentences]
        if len(lengths) * max(lengths) > MOST_SLOTS:
            raise UserError(
                f"{len(lengths):,} sentences of up to {max(lengths):,} words exceed the limit of {MOST_SLOTS:,} "
                "padded words. Break up the longest sentences, or train on a sample."
            )
        scheme = self.scheme or ("plain" if plain else detect_scheme([sentence.tags for sentence in parts["train"]]))
        kinds = [types[name] for name in sorted(types)]
        notes = (
            f"{len(lengths):,} sentences of up to {max(lengths):,} words, tagged as {scheme} (dataset.scheme)",
            f"{len(kinds)} types of tag (dataset.target): {listed(kinds, 20)}",
        )
        corpus = tagged_corpus(parts, kinds)
        about = {"scheme": scheme, "words": self.words}
        return OwnCorpus(corpus.raw, corpus.labels, corpus.classes, corpus.parts, about, notes)

    def _sentences(self, path: Path) -> list[Tagged]:
        sentences = []
        for sentence in self._from_parquet(path) if is_parquet(path) else self._from_lines(path):
            check_length(sentence[0][0], len(sentence))
            sentences.append(sentence)
        if not sentences:
            raise UserError(f"{path} holds no sentences. If it is truncated or damaged, replace it.")
        return sentences

    def _from_lines(self, path: Path) -> Iterator[Tagged]:
        if isinstance(self.words, str) or isinstance(self.target, str):
            raise UserError(f"The columns of {path} have no names. Give dataset.words and dataset.target as numbers.")
        word, tag, columns = (self.words or 1) - 1, (self.target or 0) - 1, None
        for lines in sentence_lines(path, self.encoding, dialects=True):
            columns = columns or max(len(lines[0][1]), word + 2, tag + 1)
            for number, fields in lines:
                if len(fields) != columns:
                    raise UserError(
                        f"{path}, line {number}: expected {columns} columns, with a word and its tag, but found "
                        f"{len(fields)}. Separate them with spaces or tabs, and sentences with an empty line."
                    )
            yield [(f"{path}, line {number}", fields[word], fields[tag]) for number, fields in lines]

    def _from_parquet(self, path: Path) -> Iterator[Tagged]:
        header = parquet_columns(path)
        usual = [name for name in header if key(name) in ("nertags", "tags", "labels")] or header
        names = [str(self.words or "tokens"), str(self.target or usual[-1])]
        for block in read_blocks(path, names, Layout()):
            for number, words, tags in block.table[block.find(names)].itertuples():
                if any(isinstance(each, str) or not hasattr(each, "__len__") for each in (words, tags)):
                    raise UserError(f"{path}, row {number}: {listed(names)} must hold lists of words and of tags.")
                if len(words) != len(tags):
                    raise UserError(f"{path}, row {number}: {len(words)} words have {len(tags)} tags. Mend the row.")
                if len(words):
                    yield [(f"{path}, row {number}", str(w), str(t)) for w, t in zip(words, tags, strict=True)]


def check_length(where: str, words: int) -> None:
    if words > MOST_WORDS:
        raise UserError(
            f"{where}: this sentence has {words:,} words, and the limit is {MOST_WORDS:,}. "
            "Put an empty line between sentences."
        )


def _is_span(tag: str) -> bool:
    return len(tag) > 2 and tag[0].upper() in PREFIXES and tag[1] in "-_"


def _tagged(sentence: Tagged, types: dict[str, str], plain: bool) -> Sentence:
    """A plain tag, such as a part of speech, is a span of one word."""
    tags = []
    for where, _, tag in sentence:
        if tag.upper() == OUTSIDE:
            tags.append(OUTSIDE)
            continue
        if not plain and not _is_span(tag):
            raise UserError(
                f"{where}: {tag[:40]!r} is not a tag: expected O, or B-, I-, E- or S- and a type. "
                "Mend it, or set dataset.scheme=plain if the tags mark no spans."
            )
        prefix, kind = ("S", tag) if plain else (tag[0].upper(), tag[2:])
        if kind.casefold() not in types:
            raise UserError(f"{where}: the training file has no tag of the type {kind[:40]!r}. Mend it, or add some.")
        tags.append(f"{prefix}-{types[kind.casefold()]}")
    return Sentence([word for _, word, _ in sentence], tags)
