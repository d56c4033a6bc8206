"""dataset=text: the user's own table of texts and their labels."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, field_validator

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus
from ensembles.data.own.base import Name, OwnCorpus, note
from ensembles.data.own.sheet import SheetDataset
from ensembles.data.own.splitting.columns import with_joined_date
from ensembles.data.readers.cells import fold
from ensembles.data.readers.header import UNNAMED, key
from ensembles.data.readers.sheets import Sheet
from ensembles.data.text import CUT_TO_WORDS, TextDataset, as_examples, tokenize
from ensembles.store.resources import Resources

MOST_WORDS = 4096
ROWS_TO_JUDGE = 500


class OwnText(SheetDataset, TextDataset):
    revision = 3
    any_script = True

    text: Name | tuple[Name, ...] | None = None
    """The texts' column, or the two columns of a pair. By default, the one with the most words."""
    max_words: int = Field(gt=0, le=MOST_WORDS)

    @field_validator("text")
    @classmethod
    def _one_text_or_a_pair(cls, text: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if not isinstance(text, tuple):
            return text
        has_repeats = len(set(map(key, text))) < len(text)
        if len(text) not in (1, 2) or has_repeats:
            raise ValueError("should name one column, or two different ones as in dataset.text=[premise,hypothesis]")
        return text

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        asked: list[str] = []
        if isinstance(self.text, str):
            asked = [self.text]
        elif self.text:
            asked = list(self.text)
        if self.target is not None and self.target in asked:
            raise UserError(f"Column {self.target} holds the labels (dataset.target). Take it out of dataset.text.")
        sheets, labels = self.labelled_rows(self.parts(resources), asked)
        train = sheets["train"]
        splitting = with_joined_date(train).find(self.named_for_splits)
        names = train.find(asked) if asked else [_wordiest(train, splitting)]
        columns = []
        for name in names:
            column: list[str] = []
            for sheet in sheets.values():
                column.extend(sheet.text(name))
            if not any(map(_has_a_letter, column)):
                raise UserError(f"{train.path}: column {name} holds no words. Name the texts' column in dataset.text.")
            columns.append(column)
        texts = as_examples(*columns)

        others = [name for name in train.table if name not in (*names, *splitting) and not name.startswith(UNNAMED)]
        notes = [f"texts (dataset.text): column {' paired with '.join(names)}"]
        notes += note("other columns, left out", others)
        notes += labels.notes
        too_long = sum(map(self._is_too_long, texts))
        if too_long:
            notes.append(f"cut to their first {self.max_words} words {CUT_TO_WORDS}: {too_long:,} texts")
        about = {"text": fold(names[0]) if len(names) == 1 else [fold(name) for name in names]}
        conventions = self.conventions(train, labels)
        corpus = OwnCorpus(Raw(texts), labels.ids, labels.classes, labels.parts, about, tuple(notes), conventions)
        split_by = self.split_by(sheets, labels, inputs=None, no_ids=names)
        return self.with_splits(corpus, sheets, split_by)

    def _is_too_long(self, text: str) -> bool:
        if len(text) <= self.max_words:  # A text has no more words than characters, so this one needs no tokenizing.
            return False
        return len(tokenize(text, any_script=True)) > self.max_words


def _has_a_letter(text: str) -> bool:
    return any(character.isalpha() for character in text)


def _wordiest(sheet: Sheet, splitting: Sequence[str]) -> str:
    """The column with the most words. One that the splits go by is chosen only if there is no other."""
    if sheet.table.columns.empty:
        raise UserError(f"{sheet.path} has only the labels' column. dataset=text needs a column of texts too.")
    step = max(len(sheet.table) // ROWS_TO_JUDGE, 1)

    def size(name: str) -> tuple[int, int]:
        texts = sheet.text(name).iloc[::step]
        words = 0
        for text in texts:
            words += sum(token[0].isalpha() for token in tokenize(text, any_script=True))
        characters = texts.str.len().sum()
        return words, characters

    candidates = [name for name in sheet.table if name not in splitting]
    return max(candidates or splitting, key=size)
