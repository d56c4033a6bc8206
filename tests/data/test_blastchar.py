import numpy as np
import pytest

from ensembles.core.errors import UserError
from ensembles.data.published.blastchar import CATEGORIES, FILE, NUMBERS, Blastchar
from tests.support import real_data

HEADER = ["customerID", *CATEGORIES, *NUMBERS, "Churn"]
ROWS = [
    ["id-1", *["Yes"] * 14, "None", "0", "1", "29.85", "1889.5", "No"],
    ["id-2", *["No"] * 14, "Chèque", "1", "0", "52.55", " ", "Yes"],
]
CLEAN = "".join(",".join(row) + "\n" for row in (HEADER, *ROWS))


def read(content, tmp_path):
    path = tmp_path / FILE
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Blastchar(name="blastchar").read([path], None)


def test_values(tmp_path):
    corpus = read(CLEAN, tmp_path)
    table = corpus.raw.values
    assert corpus.labels.tolist() == [0, 1] and "customerID" not in table
    assert table["PaymentMethod"].tolist() == ["None", "Chèque"]
    np.testing.assert_equal(table["TotalCharges"].to_numpy(), [1889.5, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        CLEAN.replace("1889.5", '"1,889.50"'),
        CLEAN.replace(",", " , ").replace("Churn", "CHURN").replace("TotalCharges", "Total charges"),
        "Churn report\n\n" + CLEAN.replace("\n", ",\n\n,,,\n"),
        "".join(",".join(f'"{cell}"' for cell in reversed(row)) + "\n" for row in (HEADER, *ROWS)),
    ],
    ids=["windows", "unicode text", "decimal commas", "thousands", "spaces and case", "title and blanks", "reordered"],
)
def test_other_ways_to_save_it_read_the_same(content, tmp_path):
    assert read(content, tmp_path).fingerprint == read(CLEAN, tmp_path).fingerprint


def test_a_category_typed_another_way_is_the_same_category(tmp_path):
    spellings = ["MAILED  check", "Mailed check", "Mailed\xa0check", "Mailed check"]
    rows = "".join(",".join(ROWS[0]).replace("None", spelling) + "\n" for spelling in spellings)
    assert read(CLEAN + rows, tmp_path).raw.values["PaymentMethod"].tolist()[2:] == ["Mailed check"] * 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN[:-12], "line 3: 19 fields where the header has 21"),
        (CLEAN[:-2], "line 3: Churn is 'Ye'"),
        (CLEAN[:30], "no header line with the columns"),
        ("", "no header line"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace("52.55", "5x"), "line 3: '5x' in column MonthlyCharges is not a number"),
        (CLEAN.replace("1889.5", '"1,889"'), "line 2: '1,889' .* may have a decimal comma"),
    ],
)
def test_damage_is_named(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(content, tmp_path)


def test_the_real_file():
    corpus = Blastchar(name="blastchar").read([real_data("blastchar") / "blastchar" / FILE], None)
    assert corpus.raw.values.shape == (7043, 19) and corpus.labels.sum() == 1869
    assert corpus.raw.values.isna().sum().sum() == 11
