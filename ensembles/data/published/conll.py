"""CoNLL-2003's named entities (Tjong Kim Sang and De Meulder) and CoNLL-2000's chunks (Tjong Kim Sang and Buchholz)."""

from collections.abc import Sequence
from pathlib import Path

from ensembles.core.errors import UserError, reading
from ensembles.core.spans import OUTSIDE, parse
from ensembles.data.base import PARTS, Corpus, Rows
from ensembles.data.readers.word_lines import DOCUMENT_START, sentence_lines
from ensembles.data.tagged import Sentence, TaggedDataset, generate_tagged, tagged_corpus
from ensembles.store.downloads import from_hub_dataset, from_url
from ensembles.store.resources import Resources, Source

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
        fetch = from_url(f"{CHUNKING_URL}/{name}", name, checksum)
        fetch(folder)


class Conll2000(TaggedDataset):
    full_size = 10_948
    source = Source(
        "conll2000",
        layouts=[[*CHUNKING_FILES], [f"{name}.gz" for name in CHUNKING_FILES]],
        origin=CHUNKING_URL,
        download=_download_chunking,
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        train_file, test_file = files
        parts = {"train": read_conll(train_file, CHUNKS), "test": read_conll(test_file, CHUNKS)}
        return tagged_corpus(parts, CHUNKS)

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
            columns = max(len(first_fields), 2)  # At least a word and its tag.
        for number, fields in lines:
            try:
                _check_line(fields, columns, kinds)
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}.") from error
        words = [fields[0] for _, fields in lines]
        tags = [fields[-1] for _, fields in lines]
        sentences.append(Sentence(words, tags))
    if not sentences:
        raise UserError(f"{path} holds no sentences. If it is truncated or damaged, replace it.")
    return sentences


def _check_line(fields: Sequence[str], columns: int, kinds: Sequence[str]) -> None:
    if len(fields) != columns:
        raise ValueError(f"expected {columns} columns, a word first and its tag last, but found {len(fields)}")
    tag = fields[-1]
    _, kind = parse(tag)
    if tag != OUTSIDE and kind not in kinds:
        raise ValueError(f"the type of {tag!r} is not one of {', '.join(kinds)}")


def _read_parquet(path: Path) -> list[Sentence]:
    import pyarrow.parquet

    tag_names = [OUTSIDE]  # The hub's files hold each tag as its position in this list.
    for kind in ENTITIES:
        tag_names += [f"B-{kind}", f"I-{kind}"]
    sentences = []
    with reading(path):
        rows = pyarrow.parquet.read_table(path, columns=["tokens", "ner_tags"]).to_pylist()
        for row in rows:
            tags = [tag_names[number] for number in row["ner_tags"]]
            sentences.append(Sentence(row["tokens"], tags))
    return [sentence for sentence in sentences if sentence.words not in ([], [DOCUMENT_START])]
