"""Tables as people type them: which rows are examples, which cells are numbers, and what is said about the rest."""

import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ensembles.core.errors import UserError
from ensembles.data.own import base as own
from ensembles.store import textfiles
from tests.own_support import corpus, save

ROWS = [
    [f"{row * 7 % 11}", f"{row * 5 % 13}.5", ("red", "green")[row % 2], ("no", "yes")[row % 3 == 0]]
    for row in range(30)
]
BODY = "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = "a,b,c,y\n" + BODY


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", kind="csv", **settings):
        return corpus(kind, save(tmp_path / name, content), **{"target": "y"} | settings)

    return read


def said(found):
    return "\n".join(found.notes)


def with_column(name, cells):
    return pd.DataFrame({name: cells, "other": 0.5, "y": np.arange(len(cells)) % 2}).to_csv(index=False)


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN + "Total,180,,20\n", "notes: t.csv, line 32"),
        (CLEAN + "\nGrand total,180\n\nSource: our shop\n", "notes: t.csv, line 33, 35"),
        (CLEAN + "Prices are in euros,,,\n", "notes: t.csv, line 32"),
        (CLEAN.replace("\n7,", "\n# checked\nSubtotal,9,,\n7,", 1), "notes: t.csv, line 3, 4"),
        (CLEAN.replace("\n7,", "\n,,,\n7,", 1), "blank: 1, first t.csv, line 3"),
        ("a,b,c,y\nkg,cm,,yes/no\n" + BODY, "part of the header: line 2"),
        ("Sizes,,Look,y\na,b,c,\n" + BODY, "part of the header: line 2"),
        ("Sizes,,c,Result\na,b,,y\n" + BODY, "above the header: line 1"),
        ('"a","b","c","y"\n' + "".join(f'"{n}",{",".join(row)}\n' for n, row in enumerate(ROWS, 1)), "(no name)"),
    ],
    ids=["total", "footer", "padded note", "within", "blank", "units", "names below", "groups above", "from R"],
)
@pytest.mark.parametrize("block", [64, 1 << 22])
def test_rows_that_are_no_data_are_left_out_and_named(read, content, note, block, monkeypatch):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", block)
    found = read(content)
    assert found.raw.values.values.tolist() == [[float(a), float(b), c] for a, b, c, _ in ROWS]
    assert list(found.raw.values) == ["a", "b", "c"] and note in said(found)


def test_names_that_repeat_under_groups_take_the_groups_name(read):
    assert list(read("Left,,Right,,\nmin,max,min,max,y\n" + "1,2,3,4,a\n5,6,7,8,b\n").raw.values) == [
        *("Left max", "Left min", "Right max", "Right min")
    ]


def test_an_example_that_looks_like_a_total_or_like_the_header_stays(read):
    assert len(read("firm,size,y\nShell,1,y\nBP,2,n\nEni,2,y\nTotal,3,n\n").raw) == 4


def test_a_class_with_one_example_is_named(read):
    assert "one example, which may be typing errors or rows of totals: 20 (line 32)" in said(read(CLEAN + "9,9,9,20\n"))


def test_a_missing_header(read):
    text = "".join(f'"{3 - row // 12}","story {row}"\n' for row in range(36))
    for target in ("1", "3", "label"):
        with pytest.raises(UserError, match=r"no header.*dataset\.header=false"):
            read(text, kind="text", target=target)
    found = read(text, kind="text", target=1, header=False)
    assert found.raw.values == [f"story {row}" for row in range(36)] and found.classes == ("1", "2", "3")
    assert read(BODY, target=4, header=False).raw.values.values.tolist()[0] == [0, 0.5, "red"]


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("block", [32, 1 << 22])
def test_stray_quotes_swallow_no_rows(read, separator, block, monkeypatch):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", block)
    texts = ["fine", "good", '"opens here', "within", 'ends here"', 'a 5" nail', "last"] * 3
    lines = [f"{text}{separator}{'ab'[row % 2]}{separator * (row == 9)}\n" for row, text in enumerate(texts)]
    assert read(f"text{separator}y\n" + "".join(lines), kind="text").raw.values == texts


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("block", [16, 50, 1 << 22])
def test_cells_of_several_lines_do_not_depend_on_where_blocks_end(read, separator, block, monkeypatch):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", block)
    table = pd.DataFrame({"y": ["a", "b"] * 9, "text": ['Well, "no"\nnot now\n\nor ever', "plain", "x\ny"] * 6})
    text = table.to_csv(index=False, sep=separator)
    assert read(text, kind="text").raw.values == [" ".join(each.split()) for each in table["text"]]
    with pytest.raises(UserError, match="line 44: 3 fields"):
        read(text + separator.join("abc") + "\n", kind="text")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["inf", "-Infinity", "#DIV/0!", "Unknown", "2"], [np.nan] * 4 + [2]),
        (["USD 12", "3 $", "US$ 4", "- 5", "–6", '="7"'], [12, 3, 4, -5, -6, 7]),
        (["١٢٫٥", "१२", "１２"], [12.5, 12, 12]),
        ([f"{row}.5 kg" for row in range(25)] + [""], [row + 0.5 for row in range(25)] + [np.nan]),
    ],
)
def test_numbers_and_gaps(read, cells, numbers):
    np.testing.assert_equal(read(with_column("x", cells * 2)).raw.values["x"].tolist(), numbers * 2)


def test_a_code_for_a_gap_is_a_number_however_it_is_written(read):
    text = with_column("x", ["-999.0", "-999", "-9.99e2", "1.5", "2"])
    assert read(text, missing=[-999]).raw.values["x"].isna().tolist() == [True] * 3 + [False] * 2


def test_a_word_among_many_numbers_is_named(read):
    text = with_column("income", ["refused" if row % 3 == 0 else 1000 + 7 * row % 101 for row in range(60)])
    with pytest.raises(UserError, match=r"line 2: 'refused' in column income.*dataset\.missing"):
        read(text)
    assert read(text, missing=["refused"]).raw.values["income"].isna().sum() == 20


@pytest.mark.parametrize(
    ("name", "kept"),
    [("lipid", True), ("MaxBid", True), ("Paid", True), ("order_id", False), ("userID", False), ("CUSTOMERID", False)],
)
def test_only_a_column_that_is_called_an_id_is_one(read, name, kept):
    found = read(with_column(name, [row * 37 % 101 for row in range(40)]))
    assert (name in found.raw.values) == kept != (f"{name} (id)" in said(found))


def test_sorted_years_are_no_row_numbers_and_every_dropped_column_is_named(read):
    table = pd.DataFrame(
        {"year": range(1990, 2020), "y": [0, 1] * 15} | {f"n{column}": range(30) for column in range(20)}
    )
    found = read(table.to_csv(index=False))
    assert list(found.raw.values) == ["year"] and all(f"n{column} (id)" in said(found) for column in range(20))


def test_json_lines_are_the_same_data(read):
    records = [{"a": int(a), "b": float(b), "c": c, "y": y} for a, b, c, y in ROWS]
    text = "".join(json.dumps(record) + "\n" for record in records)
    assert read(text, "t.jsonl").fingerprint == read(text, "t.txt").fingerprint == read(CLEAN).fingerprint
    with pytest.raises(UserError, match="line 31 is no JSON object"):
        read(text + "[1]\n", "t.jsonl")


def test_a_workbooks_own_numbers_take_no_decimal_mark(read):
    book = book_of([["x", "y"], [1.234, "a"], ["2,5", "b"], ["1.234", "a"]])
    assert read(saved(book), "t.xlsx").raw.values["x"].tolist() == [1.234, 2.5, 1234]


def test_merged_cells_and_formulas_without_a_value(read):
    book = book_of([["shop", "x", "y"], ["Bern", 1, "a"], [None, "=B2+1", "b"], ["Rome", 3, "a"]])
    book.active.merge_cells("A2:A3")
    found = read(saved(book), "t.xlsx")
    assert found.raw.values["shop"].tolist() == ["Bern", "Bern", "Rome"]
    assert np.isnan(found.raw.values["x"][1]) and "spreadsheet and save it): B3" in said(found)


@pytest.mark.parametrize("far", ["XFD1048576", "CV999999", "C999999", "XFD200"])
def test_a_sheet_that_spans_too_much_is_refused_before_it_is_loaded(far, read, monkeypatch):
    monkeypatch.setattr("ensembles.data.readers.workbooks.CalamineWorkbook", None)
    book = book_of([["x", "y"], [1, "a"], [2, "b"]])
    book.active[far] = 1
    with pytest.raises(UserError, match=f"reaches to {far}.* 7 are filled.* is 2,000,000"):
        read(saved(book), "t.xlsx")


def test_a_sheet_may_span_more_the_more_it_holds(read, monkeypatch):
    monkeypatch.setattr("ensembles.data.readers.workbooks.CELLS_OF_ANY_SHEET", 10)
    book = book_of([["x", "y"], *([row % 7, "ab"[row % 2]] for row in range(20))])
    book.active["A1000"] = "Source: our own survey"
    assert read(saved(book), "t.xlsx").raw.values["x"].tolist() == [row % 7 for row in range(20)]


def test_limits_count_bytes_after_decompression(read, monkeypatch):
    table = pd.DataFrame({"x": [f"{row}{' ' * 1000}" for row in range(200)], "y": ["a", "b"] * 100})
    table.to_excel(book := io.BytesIO(), index=False)
    files = {
        "t.csv.gz": gzip.compress(table.to_csv().encode()),
        "t.xlsx": book.getvalue(),
        "t.parquet": table.to_parquet(),
    }
    monkeypatch.setattr(own, "MOST_BYTES", 100_000)
    for name, content in files.items():
        with pytest.raises(UserError, match="once decompressed"):
            read(content, name)
        assert len(content) < 50_000


@pytest.mark.parametrize(
    ("rows", "multiline", "count", "note"),
    [
        ('a,1,"big thing\nb,2,fine\nc,1,a screen of 5"\n', None, 3, "text in a row of one line"),
        ('a,1,"big thing\nb,2,a screen of 5"\n', None, 1, "a cell of several lines"),
        ('a,1,"big thing\nb,2,a screen of 5"\n', False, 2, None),
        ('a,1,"big thing\nb,2,fine\nc,1,a screen of 5"\n', True, 1, None),
    ],
)
def test_a_quote_that_could_be_stray_is_reported_and_a_setting_decides(rows, multiline, count, note, read):
    clean = "".join(f"r{row},{row % 2 + 1},film number {row}\n" for row in range(90))
    found = read("id,y,text\n" + clean + rows, kind="text", multiline=multiline)
    assert len(found.raw) == 90 + count and (note in said(found) if note else "quotes" not in said(found))


def test_a_spreadsheets_group_totals_are_no_examples_but_a_text_that_begins_like_one_is(read):
    groups = [
        [f"{name},{row},{row % 2}\n" for row in range(12)] + [f"{name} Total,66,6\n"] for name in ("East", "West")
    ]
    found = read("region,a,y\n" + "".join(map("".join, groups)) + "Grand Total,132,12\n")
    assert (len(found.raw), found.classes) == (24, ("0", "1"))
    texts = "".join(f"film number {row},{row % 2}\n" for row in range(20)) + "Subtotal was wrong on my bill,1\n"
    assert len(read("text,y\n" + texts, kind="text").raw) == 21


@pytest.mark.parametrize(("cell", "value"), [("$ -", 0), ("Rs. 3183", 3183), ("kr 558.50", 558.5), ("6200.-", 6200)])
def test_amounts_as_accounts_write_them(cell, value, read):
    assert read(with_column("sum", [cell, *["12.25", "7"] * 10])).raw.values["sum"][0] == value


def test_a_decimal_mark_from_other_columns_is_said(read):
    table = pd.DataFrame({"rent": ["608", "1,762"] * 10, "picks": ["1,2", "2,3"] * 10})
    assert "(dataset.decimal): rent (comma)" in said(read(table.assign(y=[0, 0, 1, 1] * 5).to_csv(index=False)))


def test_a_word_in_a_quarter_of_a_numeric_column_is_named_and_can_be_a_gap_beside_a_unit(read):
    ages = ["refused" if row % 4 == 0 else f"{18 + row * 7 % 61}" for row in range(400)]
    with pytest.raises(UserError, match="'refused' in column age"):
        read(with_column("age", ages))
    years = [age if age == "refused" else f"{age} y" for age in ages]
    assert read(with_column("age", years), missing=["refused"], numbers=["age"]).raw.values["age"][1] == 25


def test_a_title_of_two_cells_that_holds_the_targets_name_is_no_header(read):
    assert read("Report:,Y\nmade in May\n" + CLEAN).fingerprint == read(CLEAN).fingerprint


def test_texts_without_spaces_are_found_beside_a_column_with_some(read):
    rows = "".join(f"Li Ming{row},这部电影非常好看{row},{row % 2}\n" for row in range(20))
    assert read("user,review,y\n" + rows, kind="text").about["text"] == "review"


@pytest.mark.parametrize("blanks", [("   ", "  ", "\t"), (" ", " ", " "), ("\t\t", " \t", "    ")])
@pytest.mark.parametrize("settings", [{}, {"separator": "space"}])
def test_columns_between_spaces_and_tabs_read_as_they_look(read, blanks, settings):
    rows = [["y", "a", "b", "c"], *([y, a.rjust(2), b, f'"dark  {c}"'] for a, b, c, y in ROWS)]
    text = "".join(" " + "".join(map("".join, zip(row, (*blanks, " \n"), strict=True))) for row in rows)
    assert read(text, **settings).raw.values.values.tolist() == [
        [float(a), float(b), f"dark  {c}"] for a, b, c, _ in ROWS
    ]


@pytest.mark.parametrize("separator", ["\t", " , ", "  |  "])
def test_spaces_within_or_around_cells_are_no_separator(read, separator):
    text = f"full name{separator}y\n" + f"Ann Lee{separator}a\nBo Li{separator}b\n" * 3
    assert read(text).raw.values["full name"].tolist() == ["Ann Lee", "Bo Li"] * 3
