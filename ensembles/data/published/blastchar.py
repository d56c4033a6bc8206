"""Blastchar: IBM's sample data on customer churn at a telephone company."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Rows, random_split
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.schema import Hints, read_number
from ensembles.data.readers.sheets import Layout, joined, read_blocks
from ensembles.data.readers.spellings import unify_spelling
from ensembles.data.tables import TableDataset
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source

FILE = "WA_Fn-UseC_-Telco-Customer-Churn.csv"
URL = (
    "https://raw.githubusercontent.com/IBM/telco-customer-churn-on-icp4d/"
    "d5371f5d83a446ad5673cbcca3b814b926491f8a/data/Telco-Customer-Churn.csv"
)
CHECKSUM = "sha256:16320c9c1ec72448db59aa0a26a0b95401046bef5d02fd3aeb906448e3055e91"
NUMBERS = ("SeniorCitizen", "tenure", "MonthlyCharges", "TotalCharges")
CATEGORIES = (
    *("gender", "Partner", "Dependents", "PhoneService", "MultipleLines", "InternetService", "OnlineSecurity"),
    *("OnlineBackup", "DeviceProtection", "TechSupport", "StreamingTV", "StreamingMovies", "Contract"),
    *("PaperlessBilling", "PaymentMethod"),
)
CLASSES = ("No", "Yes")


class Blastchar(TableDataset):
    full_size = 7043
    target: ClassVar[str] = "Churn"
    source = Source(
        "blastchar",
        layouts=[[FILE], ["Telco-Customer-Churn.csv"]],
        origin="https://www.kaggle.com/blastchar/telco-customer-churn",
        download=from_url(URL, FILE, CHECKSUM),
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        path = files[0]
        needed = (*NUMBERS, *CATEGORIES, "Churn")
        blocks = list(read_blocks(path, needed, Layout()))
        sheet = joined(blocks)
        churn = sheet.text("Churn")
        labels = pd.Index(CLASSES).get_indexer(churn.str.capitalize())
        is_unknown = labels < 0  # `get_indexer` gives -1 for a value that is not among the classes.
        if is_unknown.any():
            line = churn.index[is_unknown][0]
            raise UserError(f"{path}, line {line}: Churn is {churn[line]!r}, not Yes or No. Is the file truncated?")
        if len(set(labels)) < 2:
            raise UserError(f"{path}: Churn is {churn.iloc[0]!r} in every row. Is the file truncated?")
        columns = {}
        hints = Hints(name_the_mark="Save it as plain CSV.")
        for name in NUMBERS:  # Each is read on its own, as four columns are too few to settle a common decimal mark.
            numerals = Number().parse(path, sheet.column(name))
            _, columns[name] = read_number(Number(), numerals, None, hints)
        for name in CATEGORIES:
            columns[name] = unify_spelling(sheet.text(name))
        table = pd.DataFrame(columns)
        return Corpus(Raw(table.reset_index(drop=True)), labels, CLASSES, notes=tuple(sheet.notes))

    def generate(self) -> Corpus:
        random = generator("blastchar")
        size = 400
        numbers = {name: random.normal(size=size) for name in NUMBERS}
        categories = {name: random.choice(["a", "b", "c"], size) for name in CATEGORIES}
        table = pd.DataFrame(numbers | categories)
        score = table["tenure"] + (table["Contract"] == "a")
        noise = random.normal(0, 0.3, size)
        labels = score + noise > 0.7
        return Corpus(Raw(table), labels.to_numpy(np.int64), CLASSES)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return random_split(len(corpus.raw), seed, test=0.2, valid=0.125)
