"""dataset=conll: the user's own tagged sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveInt

from ensembles.core.errors import UserError
from ensembles.core.spans import OUTSIDE, UNSEEN
from ensembles.data.base import Corpus
from ensembles.data.own.base import Name, Names, OwnCorpus, OwnDataset, note
from ensembles.data.readers.cells import cell_text, place
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.header import key, listed
from ensembles.data.readers.json_lines import is_json_lines, json_columns
from ensembles.data.readers.parquet import is_parquet, parquet_columns
from ensembles.data.readers.schemes import IN_BIOES, Form, Scheme, detect_form, detect_scheme, marked_alike, taken_apart
from ensembles.data.readers.sheets import Encoded, Layout, read_blocks
from ensembles.data.readers.word_lines import CONLL_U, is_numbered, sentence_lines
from ensembles.data.tagged import Sentence, TaggedDataset, tagged_corpus
from ensembles.store.resources import Resources
from ensembles.store.textfiles import detect_encoding

MOST_WORDS = 2000
MOST_TYPES = 200
MOST_SLOTS = 500_000_000
"""Sentences times the longest one's length."""
UNIVERSAL_TAG = 3
"""The position of the universal part of speech among a line's fields in CoNLL-U."""
Tagged = list[tuple[str, str, str]]
"""A sentence: where each word stands in its file, the word, and its tag as written."""


class TaggedFile(NamedTuple):
    sentences: list[Tagged]
    words: int | str | None
    """The words' column, unless it is the usual one."""
    conventions: Conventions


class OwnConll(OwnDataset, TaggedDataset, Encoded):
    expects = "a file with a word and its tag on each line, and an empty line between sentences"

    words: PositiveInt | Name | None = None
    target: PositiveInt | Name | None = None
    """The columns of the words and of the tags: numbers from 1, or names in Parquet and JSON lines."""
    tags: Names = ()
    """The names of tags that the file has as the numbers 0, 1, 2 and so on."""
    scheme: Scheme | None = None

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        read = {part: self._file(path) for part, path in self.parts(resources).items()}
        given = {part: file.sentences for part, file in read.items()}
        tags = Counter(tag for _, _, tag in chain.from_iterable(given["train"]))
        form, scheme = self._form(files[0], tags)
        types = _types_among(tags, form)
        if not 0 < len(types) <= MOST_TYPES:
            raise UserError(
                f"{files[0]} has {len(types):,} types of tag besides O, where 1 to {MOST_TYPES} are possible. "
                "Does dataset.target give the tags' column?"
            )
        lengths = [len(sentence) for sentence in chain.from_iterable(given.values())]
        if len(lengths) * max(lengths) > MOST_SLOTS:
            raise UserError(
                f"{len(lengths):,} sentences of up to {max(lengths):,} words exceed the limit of {MOST_SLOTS:,} "
                "padded words. Break up the longest sentences, or train on a sample."
            )
        written = {}
        for part, sentences in given.items():
            written[part] = [_prefixed(sentence, form) for sentence in sentences]
        scheme = scheme or detect_scheme(written["train"])

        parts: dict[str, list[Sentence]] = {part: [] for part in given}
        found_types: set[str] = set()
        for part in given:
            for sentence, prefixed in zip(given[part], written[part], strict=True):
                words = [word for _, word, _ in sentence]
                bioes = [_in_bioes(tag, types, scheme) for tag in prefixed]
                parts[part].append(Sentence(words, bioes))
                found_types.update(_type_of(tag) for tag in prefixed)
        unseen = sorted(kind for kind in found_types if kind and kind.casefold() not in types)
        kinds = [types[name] for name in sorted(types)]

        notes = [f"{len(lengths):,} sentences of up to {max(lengths):,} words, tagged as {scheme} (dataset.scheme)"]
        if scheme == "plain":
            notes.append("these tags mark no spans, so f1 counts single words and is no span F1")
        notes.append(f"{len(kinds)} types of tag (dataset.target): {listed(kinds, 20)}")
        notes += note("not in the training file, and so counted as missed", unseen)

        corpus = tagged_corpus(parts, kinds)
        about = {"scheme": scheme, "words": read["train"].words}
        if form in ("X-B", "B"):
            about["form"] = form
        conventions = read["train"].conventions
        own = OwnCorpus(corpus.raw, corpus.labels, corpus.classes, corpus.parts, about, tuple(notes), conventions)
        return self.with_copies_together(own)

    def _form(self, path: Path, tags: Counter[str]) -> tuple[Form, Scheme | None]:
        """How the tags are written, and their scheme if the settings or the form tell it.

        In a form's name X stands for the type and B for the prefix, so tags of the form "X" have no prefix.
        """
        form = "X" if self.scheme in ("plain", "io") else detect_form(tags)
        if form == "X" and self.scheme in (None, "io"):
            pair = marked_alike(tags)
            if pair:
                raise UserError(
                    f"{path} has the tags {listed(pair)}, which would count as two types. Write them as B-X and I-X, "
                    "and leave dataset.scheme unset; or set dataset.scheme=plain if they mark no spans."
                )
        if self.scheme in ("plain", "io"):
            return "X", self.scheme
        if form != "X":
            return form, self.scheme
        if self.scheme:
            return "B-X", self.scheme
        if all(tag.lstrip("-").isdigit() for tag in tags):
            raise UserError(
                f"The tags of {path} are numbers, which do not tell where a span begins. Name them in their order, as "
                "in dataset.tags=[O,B-PER,I-PER], or set dataset.scheme=plain if they mark no spans."
            )
        commonest, _ = tags.most_common(1)[0]
        if commonest.upper() == OUTSIDE:
            return "X", "io"
        return "X", "plain"

    def _file(self, path: Path) -> TaggedFile:
        encoding = None
        if not is_parquet(path):
            encoding = self.encoding or detect_encoding(path)
        if encoding is None or is_json_lines(path, encoding):
            header = json_columns(path, encoding) if encoding else parquet_columns(path)
            sentences = list(self._from_table(path, header))
            file = TaggedFile(sentences, self.words, Conventions(encoding=encoding))
        else:
            file = self._from_lines(path, encoding)
        if not file.sentences:
            raise UserError(f"{path} holds no sentences. If it is truncated or damaged, replace it.")
        names = {str(number): name for number, name in enumerate(self.tags)}
        for sentence in file.sentences:
            start, _, _ = sentence[0]
            check_length(start, len(sentence))
            if not names:
                continue
            for position, (where, word, tag) in enumerate(sentence):
                if tag not in names:
                    raise UserError(
                        f"{where}: dataset.tags names the tags 0 to {len(names) - 1}, but not {tag[:40]!r}."
                    )
                sentence[position] = where, word, names[tag]
        return file

    def _from_lines(self, path: Path, encoding: str) -> TaggedFile:
        if isinstance(self.words, str) or isinstance(self.target, str):
            raise UserError(f"The columns of {path} have no names. Give dataset.words and dataset.target as numbers.")
        sentences = list(sentence_lines(path, encoding, dialects=True))
        width = 0
        if sentences:
            first_sentence = sentences[0]
            _, first_fields = first_sentence[0]
            width = len(first_fields)
        numbered = width > 2 and all(map(is_numbered, sentences))
        words = self.words
        if words is None and numbered:
            words = 2
        word_index = words - 1 if words else 0
        if self.target:
            tag_index = self.target - 1
        elif numbered and width == CONLL_U:
            tag_index = UNIVERSAL_TAG
        else:
            tag_index = -1
        columns = max(width, word_index + 2, tag_index + 1)  # At least one column follows the words'.
        for number, fields in chain.from_iterable(sentences):
            if len(fields) != columns:
                raise UserError(
                    f"{path}, line {number}: expected {columns} columns, with a word and its tag, but found "
                    f"{len(fields)}. Separate them with spaces or tabs, and sentences with an empty line."
                )
        tagged = []
        for lines in sentences:
            tagged.append(
                [(f"{path}, line {number}", fields[word_index], fields[tag_index]) for number, fields in lines]
            )
        return TaggedFile(tagged, words, Conventions(encoding=encoding, columns=columns))

    def _from_table(self, path: Path, header: list[str]) -> Iterator[Tagged]:
        named_as_tags = [name for name in header if key(name) in ("nertags", "tags", "labels")]
        if self.target:
            target = str(self.target)
        elif named_as_tags:
            target = named_as_tags[-1]
        else:
            target = header[-1]
        names = [str(self.words or "tokens"), target]
        for block in read_blocks(path, names, Layout(encoding=self.encoding)):
            for number, words, tags in block.select(names).itertuples():
                where = place(path, block.table, number)
                if not _is_a_list(words) or not _is_a_list(tags):
                    raise UserError(f"{where}: {listed(names)} must hold lists of words and of tags.")
                if len(words) != len(tags):
                    raise UserError(f"{where}: {len(words)} words have {len(tags)} tags. Mend the row.")
                if len(words):
                    yield [(where, str(word), cell_text(tag)) for word, tag in zip(words, tags, strict=True)]


def _is_a_list(cell: object) -> bool:
    return hasattr(cell, "__len__") and not isinstance(cell, str)


def check_length(where: str, words: int) -> None:
    if words > MOST_WORDS:
        raise UserError(
            f"{where}: this sentence has {words:,} words, and the limit is {MOST_WORDS:,}. "
            "Put an empty line between sentences."
        )


def _types_among(tags: Counter[str], form: Form) -> dict[str, str]:
    """Each type of span as its commonest tag spells it, under its case-folded name."""
    types: dict[str, str] = {}
    for tag, _ in tags.most_common():
        if tag.upper() == OUTSIDE:
            continue
        pieces = taken_apart(tag, form)
        if pieces:
            _, kind = pieces
            types.setdefault(kind.casefold(), kind)
    return types


def _prefixed(sentence: Tagged, form: Form) -> list[str]:
    """A sentence's tags in the form B-X, with the prefixes that the file has."""
    tags = []
    for where, _, tag in sentence:
        pieces = taken_apart(tag, form)
        if tag.upper() == OUTSIDE:
            tags.append(OUTSIDE)
        elif pieces and pieces[0] in IN_BIOES and tag:
            tags.append("-".join(pieces))
        else:
            raise UserError(
                f"{where}: {tag[:40]!r} is not a tag of a known scheme: expected O, or a type with one of the prefixes "
                f"{', '.join(IN_BIOES)}. Mend it, or set dataset.scheme=plain if the tags mark no spans."
            )
    return tags


def _in_bioes(tag: str, types: dict[str, str], scheme: Scheme) -> str:
    """A plain tag, such as a part of speech, is a span of one word."""
    if tag == OUTSIDE:
        return tag
    prefix = "S" if scheme == "plain" else IN_BIOES[tag[0]]
    kind = types.get(_type_of(tag).casefold(), UNSEEN)
    return f"{prefix}-{kind}"


def _type_of(tag: str) -> str:
    """The X of a tag in the form B-X. That of O is empty."""
    return tag[2:]
