"""CoNLL-2003's named entities (Tjong Kim Sang and De Meulder) and CoNLL-2000's chunks (Tjong Kim Sang and Buchholz)."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from ensembles.core.errors import UserError, reading
from ensembles.core.spans import OUTSIDE, parse
from ensembles.data.base import PARTS, Corpus, Rows
from ensembles.data.readers.header import Row
from ensembles.data.tagged import Sentence, TaggedDataset, generate_tagged, tagged_corpus
from ensembles.store.downloads import from_hub_dataset, from_url
from ensembles.store.resources import Resources, Source
from ensembles.store.textfiles import stream_lines

DOCUMENT_START = "-DOCSTART-"
CONLL_U = 10
"""That format's number of columns."""
LINES_TO_JUDGE = 200
_COMMENT = re.compile(r"# ?[\w.]+ ?= ?\S|# (id|newdoc|newpar)\b")
_RANGE = re.compile(r"\d+[-.]\d+\t")
ENTITIES = ("PER", "ORG", "LOC", "MISC")
CHUNKS = ("ADJP", "ADVP", "CONJP", "INTJ", "LST", "NP", "PP", "PRT", "SBAR", "UCP", "VP")
PARQUET = {split: f"{split}.parquet" for split in ("train", "validation", "test")}
CHUNKING_URL = "https://github.com/teropa/nlp/raw/master/resources/corpora/conll2000"
CHUNKING_FILES = {
    "train.txt": "sha256:82033cd7a72b209923a98007793e8f9de3abc1c8b79d646c50648eb949b87cea",
    "test.txt": "sha256:73b7b1e565fa75a1e22fe52ecdf41b6624d6f59dacb591d44252bf4d692b1628",
}


class Conll2003(TaggedDataset):
    full_size = 20_744
    source = Source(
        "conll2003",
        layouts=[["eng.train", "eng.testa", "eng.testb"], ["train.txt", "valid.txt", "test.txt"], [*PARQUET.values()]],
        origin="https://www.clips.uantwerpen.be/conll2003/ner/",
        download=from_hub_dataset("lhoestq/conll2003", PARQUET),
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        parts = {}
        for part, path in zip(PARTS, files, strict=True):
            if path.suffix == ".parquet":
                parts[part] = _read_parquet(path)
            else:
                parts[part] = read_conll(path, ENTITIES)
        return tagged_corpus(parts, ENTITIES)

    def generate(self) -> Corpus:
        return generate_tagged(ENTITIES, train=200, valid=50, test=50)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return corpus.parts


def _download_chunking(folder: Path) -> None:
    for name, checksum in CHUNKING_FILES.items():
        from_url(f"{CHUNKING_URL}/{name}", name, checksum)(folder)


class Conll2000(TaggedDataset):
    full_size = 10_948
    source = Source(
        "conll2000",
        layouts=[[*CHUNKING_FILES], [f"{name}.gz" for name in CHUNKING_FILES]],
        origin=CHUNKING_URL,
        download=_download_chunking,
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        return tagged_corpus({"train": read_conll(files[0], CHUNKS), "test": read_conll(files[1], CHUNKS)}, CHUNKS)

    def generate(self) -> Corpus:
        return generate_tagged(CHUNKS, train=250, test=50)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        """The task has no validation file, so the last tenth of the training file serves as one."""
        rows = corpus.parts["train"]
        cut = len(rows) - round(len(rows) / 10)
        return {"train": rows[:cut], "valid": rows[cut:], "test": corpus.parts["test"]}


def read_conll(path: Path, kinds: Sequence[str]) -> list[Sentence]:
    """A word a line, with its tag in the last column, and an empty line between sentences."""
    sentences = []
    columns = None
    for lines in sentence_lines(path):
        if columns is None:
            _, first_fields = lines[0]
            columns = max(len(first_fields), 2)
        for number, fields in lines:
            try:
                if len(fields) != columns:
                    raise ValueError(
                        f"expected {columns} columns, a word first and its tag last, but found {len(fields)}"
                    )
                if fields[-1] != OUTSIDE and parse(fields[-1])[1] not in kinds:
                    raise ValueError(f"the type of {fields[-1]!r} is not one of {', '.join(kinds)}")
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}.") from error
        words = [fields[0] for _, fields in lines]
        tags = [fields[-1] for _, fields in lines]
        sentences.append(Sentence(words, tags))
    if not sentences:
        raise UserError(f"{path} holds no sentences. If it is truncated or damaged, replace it.")
    return sentences


def sentence_lines(path: Path, encoding: str | None = None, dialects: bool = False) -> Iterator[list[Row]]:
    """Each sentence's lines, cut into their fields.

    `dialects` allows comments above a sentence, spaces in a field between tabs, and CoNLL-U's lines for word ranges.
    """
    sentence: list[Row] = []
    width, tabs = _usual_line(path, encoding) if dialects else (0, False)
    lines = chain(stream_lines(path, encoding), [""])  # The empty line ends the last sentence.
    for number, line in enumerate(lines, 1):
        fields = re.findall(r"[^ \t]+", line.rstrip())
        if dialects and fields and fields[0] != DOCUMENT_START:
            tabbed = [field.strip() for field in line.strip().split("\t")]
            if width > 1 and len(tabbed) == width and all(tabbed):
                fields = tabbed
            if not sentence and line.startswith("#"):
                # A sentence may also begin with the word "#", or with a hashtag.
                unlike_a_word = len(fields) != width or width == CONLL_U or (tabs and len(tabbed) == 1)
                if unlike_a_word or _COMMENT.match(line):
                    continue
            if len(fields) >= CONLL_U and _RANGE.match(line):
                continue
        if fields and fields[0] != DOCUMENT_START:
            sentence.append((number, fields))
        elif sentence:
            yield sentence
            sentence = []


def _usual_line(path: Path, encoding: str | None) -> tuple[int, bool]:
    """The number of fields that most of the first words' lines have, and whether tabs separate them."""
    lines = (line.strip() for line in stream_lines(path, encoding))
    word_lines = (line for line in lines if line and not line.startswith(("#", DOCUMENT_START)))
    forms = Counter((len(line.split()), "\t" in line) for line in islice(word_lines, LINES_TO_JUDGE))
    if not forms:
        return 0, False
    return forms.most_common(1)[0][0]


def is_numbered(lines: Sequence[Row]) -> bool:
    """Whether a sentence's first column only counts its words, from 0 or from 1."""
    firsts = [fields[0] for _, fields in lines]
    from_zero = [str(number) for number in range(len(lines))]
    from_one = [str(number + 1) for number in range(len(lines))]
    return firsts in (from_zero, from_one)


def _read_parquet(path: Path) -> list[Sentence]:
    import pyarrow.parquet

    names = [OUTSIDE, *(f"{prefix}-{kind}" for kind in ENTITIES for prefix in "BI")]
    with reading(path):
        rows = pyarrow.parquet.read_table(path, columns=["tokens", "ner_tags"]).to_pylist()
        sentences = [Sentence(row["tokens"], [names[tag] for tag in row["ner_tags"]]) for row in rows]
    return [sentence for sentence in sentences if sentence.words not in ([], [DOCUMENT_START])]
