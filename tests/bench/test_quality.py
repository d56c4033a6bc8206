from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bench import held_out, quality
from bench.peers import PEERS
from bench.standing import Result, page


def results(data, best, network, peers):
    """Two folds that score alike. The blend is kept, and the network with the better test score validates worse."""

    def result(part, method, test, seconds, valid=0.0, **marks):
        return Result(data, "nll", part, method, "a CPU", [test] * 2, [seconds] * 2, [valid] * 2, **marks)

    return [
        *(result(name, name, score, 1) for name, score in zip(PEERS, peers, strict=True)),
        result("compare", "blend", best, 99, kept=True),
        result("compare", "single", network, 2, valid=0.1, network=True),
        result("compare", "sane", network / 2, 3, valid=0.2, network=True),
    ]


def test_the_ratios_are_geometric_means_against_one_peer_for_all_sets():
    text = page([*results("a", 1, 2, (4, 1, 1)), *results("b", 4, 9, (4, 8, 2))], ["a", "b", "c"])
    assert "over 2 of the 3 data sets" in text
    assert "| Our best network / RealMLP | 3.000 |" in text  # sqrt(2/1 * 9/2)
    assert "| Winning row / RealMLP, the best peer | 1.414 |" in text  # sqrt(1/1 * 4/2)
    assert "| a | 1.000 (blend) | 2.000 (single) | 4.000 | 1.000 | 1.000 |" in text
    assert "| a | 5.0 | 2.0 | 1.0 | 1.0 | 1.0 |" in text  # The winner costs all that it was chosen from.
    assert "| c | not run |" in text


def test_each_part_names_the_commit_of_its_own_scores():
    on_folds = [replace(result, commit="aaaaaaa") for result in results("a", 1, 2, (4, 1, 1))]
    best = Result("a", "nll", "best/", "blend", "a CPU", [1], [60], commit="bbbbbbb")
    held_out_part, folds_part = page([*on_folds, best], ["a"]).split("on five folds")
    assert "at commit bbbbbbb." in held_out_part and "at commit aaaaaaa." in folds_part


def test_a_peer_is_tested_on_each_row_once_and_never_sees_it(tmp_path, monkeypatch):
    (tmp_path / "uci/concrete").mkdir(parents=True)
    x = np.arange(100.0)
    np.savetxt(tmp_path / "uci/concrete/data.txt", np.c_[x, x % 7, x * 1.5], delimiter="\t")
    tested = []

    def off_by_two(fold):
        def predict(rows: pd.DataFrame):
            assert set(rows["x0"]) == set(x) - set(fold.features["x0"])
            tested.extend(rows["x0"])
            return rows["x0"].to_numpy() * 1.5 + 2

        return predict

    monkeypatch.setitem(PEERS, "LightGBM", off_by_two)
    (result,) = quality.measure("concrete", "LightGBM", [f"data_dir={tmp_path}"])
    assert sorted(tested) == list(x)
    assert result.test == pytest.approx([2] * 5)


def test_the_ratio_to_autogluon_says_how_many_sets_have_run():
    def pair(data, ours, theirs):
        losses = {"best/": ours, "AutoGluon": theirs}
        return [Result(data, "nll", part, "blend", "a CPU", [loss], [60]) for part, loss in losses.items()]

    found = [*pair("a", 1, 2), *pair("b", 9, 8)]
    assert "is 0.750 times AutoGluon's" in page(found, ["a", "b"])  # sqrt(1/2 * 9/8)
    assert "can sway, is 1.125." in page([*found, *pair("c", 7, 1)], ["a", "b", "c"])  # Of 1/2, 9/8 and 7.
    assert "the lower one on 1 of them" in page(found, ["a", "b"])
    assert "over 2 of the 3 data sets" in page(found, ["a", "b", "c"])
    assert "| c | not run | not run |" in page(found, ["a", "b", "c"])


def test_the_held_out_third_has_no_copy_of_a_training_row_and_is_scored_by_its_classes_names():
    table = pd.DataFrame({"x": np.tile(np.random.default_rng(0).normal(size=60), 2), "y": ["a", "b"] * 60})
    thirds = held_out.Thirds.of(table, "classification")
    assert len(thirds.test) == 40 and not set(thirds.test["x"]) & set(thirds.train["x"])
    for_b = np.where(thirds.test["y"] == "b", 0.8, 0.2)
    assert thirds.loss(pd.DataFrame({"b": for_b, "a": 1 - for_b})) == pytest.approx(-np.log(0.8))
