"""dataset=text: the user's own table of texts and their labels."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus
from ensembles.data.own import Name, OwnCorpus, note
from ensembles.data.own_sheet import SheetDataset
from ensembles.data.readers.cells import fold
from ensembles.data.readers.header import UNNAMED
from ensembles.data.readers.sheets import Sheet
from ensembles.data.text import TextDataset, clean_text, tokenize
from ensembles.store.resources import Resources

MOST_WORDS = 4096
ROWS_TO_JUDGE = 500


class OwnText(SheetDataset, TextDataset):
    revision = 3
    any_script = True

    text: Name | None = None
    """The texts' column. By default, the one with the most words."""
    max_words: int = Field(gt=0, le=MOST_WORDS)

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        sheets, labels = self.labelled_rows(self.parts(resources), [self.text] if self.text else [])
        splitting = sheets["train"].find([each for each in (self.group, self.time) if each])
        name = sheets["train"].find([self.text])[0] if self.text else _wordiest(sheets["train"], splitting)
        texts = [clean_text(text) for sheet in sheets.values() for text in sheet.text(name)]
        if not any(character.isalpha() for text in texts for character in text):
            path = sheets["train"].path
            raise UserError(f"{path}: column {name} holds no words. Name the texts' column in dataset.text.")
        others = [
            each for each in sheets["train"].table if each not in (name, *splitting) and not each.startswith(UNNAMED)
        ]
        notes = [f"texts (dataset.text): column {name}", *note("other columns, left out", others), *labels.notes]
        if long := sum(len(text) > self.max_words and len(tokenize(text, True)) > self.max_words for text in texts):
            notes.append(f"cut to their first {self.max_words} words (dataset.max_words): {long:,} texts")
        about, conventions = {"text": fold(name)}, self.conventions(sheets["train"], labels)
        corpus = OwnCorpus(Raw(texts), labels.ids, labels.classes, labels.parts, about, tuple(notes), conventions)
        return self.with_splits(corpus, sheets, name)


def _wordiest(sheet: Sheet, splitting: Sequence[str]) -> str:
    """The column with the most words. One that the splits go by is chosen only if there is no other."""
    if sheet.table.columns.empty:
        raise UserError(f"{sheet.path} has only the labels' column. dataset=text needs a column of texts too.")
    step = max(len(sheet.table) // ROWS_TO_JUDGE, 1)

    def size(name: str) -> tuple[int, int]:
        texts = sheet.text(name).iloc[::step]
        return sum(word[0].isalpha() for text in texts for word in tokenize(text, True)), texts.str.len().sum()

    return max([name for name in sheet.table if name not in splitting] or splitting, key=size)
