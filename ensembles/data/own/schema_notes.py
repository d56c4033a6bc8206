"""What a run says about the schema that it has inferred. Reports show these notes, so they quote no cell."""

import numpy as np
import pandas as pd

from ensembles.data.own.base import note
from ensembles.data.readers.dates import Order
from ensembles.data.readers.inference import Declared, Inferred
from ensembles.data.readers.numerals import Numerals

MOST_LISTED = 100
ORDER_NAMES: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def schema_notes(inferred: Inferred, table: pd.DataFrame, declared: Declared) -> list[str]:
    """`table` holds the training file's values."""
    schema = inferred.schema
    dropped = [f"{name[:40]} ({reason})" for name, reason in schema.left_out.items() if reason != "dataset.group"]
    return [
        *note(f"{len(schema.numbers)} numeric (dataset.numbers)", list(schema.numbers)),
        *note(f"{len(schema.categories)} categorical (dataset.categories)", list(schema.categories)),
        *note(f"{len(schema.dates)} with dates (dataset.dates)", list(schema.dates)),
        *note("left out (name them under one of those settings to keep them)", dropped, MOST_LISTED),
        *_number_notes(inferred, table, declared),
        *_date_notes(inferred),
        *_category_notes(inferred),
    ]


def _number_notes(inferred: Inferred, table: pd.DataFrame, declared: Declared) -> list[str]:
    durations = []
    incomplete = []
    coded = []
    borrowed = []
    for name, number in inferred.schema.numbers.items():
        numerals: Numerals = inferred.parsed[name]
        if number.clock:
            durations.append(name)
        absent = table[name].isna().to_numpy()
        if absent.any():
            incomplete.append(f"{name} ({absent.sum():,})")
            written = numerals.values(number.mark).to_numpy()[absent]
            codes = np.intersect1d(written, number.sentinels)
            coded += [f"{name} ({code:g})" for code in codes]
        unclear = numerals.unclear
        if len(unclear) and not declared.hints.decimal:
            # A point that is read as the decimal mark surprises nobody.
            involves_a_comma = number.mark == "comma" or "," in unclear.iloc[0]
            if involves_a_comma:
                borrowed.append(f"{name} ({number.mark})")
    return [
        *note("lengths of time, in seconds", durations),
        *note("missing numbers", incomplete),
        *note("codes read as missing (dataset.missing=none keeps them)", coded),
        *note("read with the decimal mark of other columns (dataset.decimal)", borrowed),
    ]


def _date_notes(inferred: Inferred) -> list[str]:
    orders = []
    zones = []
    unread = []
    for name, date in inferred.schema.dates.items():
        dates = inferred.parsed[name]
        if date.order:
            orders.append(f"{name} ({ORDER_NAMES[date.order]})")
        if date.zone:
            zones.append(f"{name} ({date.zone})")
        cells = dates.unread(date.order)
        if len(cells):
            unread.append(f"{name} ({len(cells):,}, first {cells.index.name or 'line'} {cells.index[0]})")
    return [
        *note("order within dates (dataset.date_order)", orders),
        *note("time zone, to which new times are converted (dataset.time_zone)", zones),
        *note("no dates, and so read as missing", unread),
    ]


def _category_notes(inferred: Inferred) -> list[str]:
    merged = []
    cased = []
    for name, category in inferred.schema.categories.items():
        if len(inferred.parsed[name].cells) > len(inferred.known[name]):
            merged.append(name)
        if category.keeps_case:
            cased.append(name)
    return [
        *note("spellings merged (dataset.merge_spellings)", merged),
        *note("codes that differ in case are kept apart (dataset.merge_spellings)", cased),
    ]
