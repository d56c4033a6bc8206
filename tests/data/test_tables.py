import numpy as np
import pandas as pd
import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data import bins, tables
from ensembles.data.published.checkerboard import Checkerboard

TABLE = pd.DataFrame(
    {
        "age": [1.0, 3.0, np.nan, 102.0],
        "constant": [5.0, 5.0, 5.0, 6.0],
        "empty": [np.nan] * 4,
        "plan": ["NA", "None", "NA", "unseen"],
    }
)


def fit(values, train):
    return Checkerboard(name="table").fit_preprocessor(Raw(values), np.array(train))


def encode(encoder, values):
    return encoder.column(Raw(values), torch.device("cpu")).take(np.arange(len(values)), augment=False)["x"]


def test_scales_fill_values_and_categories_come_from_the_training_rows():
    encoder = fit(TABLE, [0, 1, 2])
    assert encode(encoder, TABLE).tolist() == [
        [-1, 0, 0, 1, 0, 0],
        [1, 0, 0, 0, 1, 0],
        [0, 0, 0, 1, 0, 0],
        [100, 1, 0, 0, 0, 1],
    ]
    assert encoder.shape("table", ("a", "b")).size == (6,)


def test_columns_are_found_by_name():
    encoder = fit(TABLE, [0, 1, 2])
    assert torch.equal(encode(encoder, TABLE.iloc[:, ::-1].assign(extra=1)), encode(encoder, TABLE))
    with pytest.raises(UserError, match="lacks the columns age"):
        encode(encoder, TABLE.drop(columns="age"))


def test_an_array_is_standardised_by_its_training_rows_and_left_as_it_was(monkeypatch):
    monkeypatch.setattr(tables, "ROWS_PER_BLOCK", 7)
    values = np.random.default_rng(0).normal((0, 1e6, 3), (1, 2, 0), (50, 3)).astype(np.float32)
    before, train = values.copy(), values[10:40].astype(np.float64)
    encoder = fit(values, range(10, 40))
    assert encoder.mean == pytest.approx(train.mean(0), rel=1e-12)
    assert encoder.std == pytest.approx([*train.std(0)[:2], 1])
    np.testing.assert_allclose(encode(encoder, values), (values - train.mean(0)) / encoder.std, atol=0.02)
    assert np.array_equal(values, before)


def test_an_array_column_shares_the_arrays_memory():
    values = np.ones((4, 2), dtype=np.float32)
    column = fit(values, [0, 1]).column(Raw(values), torch.device("cpu"))
    assert np.shares_memory(column.values.values.numpy(), values)


def test_rows_to_predict_may_be_lists_or_frames_with_gaps_but_need_the_right_width():
    encoder = fit(np.array([[0, 0], [2, 4]], dtype=np.float32), [0, 1])
    assert encode(encoder, [[3, None]]).tolist() == [[2, 0]]
    assert encode(encoder, pd.DataFrame([[3.0, 0.0], [1.0, 2.0]])).tolist() == [[2, -1], [0, 0]]
    for wrong in ([[1, 2, 3]], [["one", 2]]):
        with pytest.raises(UserError, match="rows of 2 numbers"):
            encode(encoder, wrong)


@pytest.mark.parametrize("form", [pd.DataFrame.to_numpy, pd.DataFrame.copy], ids=["array", "frame"])
def test_bins_are_the_distinct_training_quantiles_on_the_encoded_scale(form):
    table = pd.DataFrame({"even": np.arange(98.0), "constant": 5.0, "two": [0.0, 2.0] * 49})
    encoder = fit(form(table), range(97))
    even, constant, two = encoder.shape("table", ()).bins
    assert even == pytest.approx((np.arange(0, 97, 24) - 48) / 28)  # The variance of 0 to 96 is (97² − 1) / 12.
    assert constant == (0,) and two == pytest.approx(encode(encoder, form(table))[:2, 2].tolist())


def test_bins_pass_over_gaps_and_come_from_a_sample_of_many_rows(monkeypatch):
    assert [(each[0], each[-1]) for each in fit(TABLE, [0, 1, 2]).bins] == [(-1, 1), (0, 0), (0, 0)]
    monkeypatch.setattr(bins, "SAMPLED_ROWS", 1500)
    (found,) = fit(np.arange(9000.0)[:, None], range(9000)).bins
    assert found == pytest.approx(np.linspace(-(3**0.5), 3**0.5, 49), abs=0.25)
