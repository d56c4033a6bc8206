"""`ensembles judge` and `ensembles.judge`, checked against scikit-learn and SciPy."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn import metrics

import ensembles
from ensembles.report.leaderboard import figures
from tests.support import ROOT, TINY

CLASSES = np.array(["ant", "bee", "cat"])
LABELS = np.random.default_rng(0).integers(3, size=300)
NUMBERS = np.random.default_rng(0).normal(50, 10, 200)


@pytest.fixture(autouse=True)
def blank_figures(monkeypatch):
    monkeypatch.setattr(figures, "png", lambda draw, size: b"")


def probs(skill, seed, labels=LABELS, classes=3):
    noise = np.random.default_rng([seed, int(100 * skill)]).normal(size=(len(labels), classes))
    return softmax(skill * np.eye(classes)[labels] + noise, axis=1)


def seeds(skill, count=3):
    return [probs(skill, seed) for seed in range(count)]


def table(values, labels=LABELS):
    return pd.DataFrame(values, columns=[f"p_{name}" for name in CLASSES]).assign(label=CLASSES[labels])


def write(path, content, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        np.savez(path, **content)
    else:
        content.to_csv(path, index=False, **options)


@pytest.fixture
def folder(command):
    for seed in range(3):
        write(f"in/mine/{seed}.csv", table(probs(2, seed)))
        write(f"in/theirs/{seed}.npz", {"labels": LABELS, "probs": probs(1, seed)})
    return Path("in")


def test_a_folder_becomes_a_page_with_the_verdicts_that_the_arrays_get(command, folder):
    (folder / "mine/notes.txt").write_text("not predictions")
    for _ in range(2):  # The first report lies among the methods, and is not taken for one.
        code, output, errors = command("judge in --against theirs --out in/report")
        assert (code, errors) == (0, "") and "mine is better than theirs" in output
    claims = pd.read_csv("in/report/claims.csv")
    assert list(claims) == list(pd.read_csv(ROOT / "results/claims.csv"))
    expected = ensembles.judge({"mine": seeds(2), "theirs": seeds(1)}, LABELS, against="theirs").verdicts
    assert claims[["comparison", "n", "verdict"]].to_numpy().tolist() == [["mine − theirs", 3, "supported"]]
    np.testing.assert_allclose(claims[["ours", "low", "high", "p"]], expected[["ours", "low", "high", "p"]], rtol=1e-5)
    assert all(Path(f"in/report/leaderboard.{ending}").stat().st_size for ending in ("html", "md", "tex", "csv"))


def test_the_scores_of_classes_are_scikit_learns():
    labels = (LABELS == 0).astype(int)
    given = probs(1, 0, labels, classes=2)
    answers = given.argmax(1)
    expected = {
        "accuracy": metrics.accuracy_score(labels, answers),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, answers),
        "f1": metrics.f1_score(labels, answers, average="macro"),
        "auc": metrics.roc_auc_score(labels, given[:, 1]),
        "pr_auc": metrics.average_precision_score(labels, given[:, 1]),
        "nll": metrics.log_loss(labels, given),
        "brier": 2 * metrics.brier_score_loss(labels, given[:, 1]),
    }
    forms = {"both columns": [given], "one column": [given[:, 1]], "no list": given, "members": [given[:, None]]}
    for names in (labels, np.array(["no", "yes"])[labels], 2 * labels - 1, pd.Series(labels == 1)):
        for _, row in ensembles.judge(forms, names).scores.iterrows():
            assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_the_scores_of_numbers_are_scikit_learns_and_need_no_sd(command):
    mean = NUMBERS + np.random.default_rng(1).normal(0, 4, 200)
    write("in/plain/0.csv", pd.DataFrame({"label": NUMBERS, "prediction": mean}))
    write("in/unsure/0.csv", pd.DataFrame({"label": NUMBERS.round(4), "prediction": mean + 9, "sd": 4}))
    assert command("judge in --out out")[0] == 0
    scores = ensembles.judge("in").scores.set_index("method")
    expected = [
        f(NUMBERS, mean) for f in (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    ]
    assert scores.loc["plain", ["rmse", "mae", "r2"]].tolist() == pytest.approx(expected)
    assert np.isnan(scores.loc["plain", "nll"])
    assert scores.loc["unsure", "nll"] == pytest.approx(-stats.norm.logpdf(NUMBERS, mean + 9, 4).mean())
    assert pd.read_csv("out/claims.csv")["verdict"].tolist() == ["supported"]
    assert "there is no nll for plain. Choose from: rmse, mae, r2." in command("judge in --metric nll --out out")[2]


@pytest.mark.parametrize("metric", ["accuracy", "nll"])
def test_one_seeds_interval_is_that_of_a_paired_bootstrap_and_is_marked(metric):
    pair = probs(1.5, 0), probs(1, 0)
    if metric == "accuracy":
        by_row = [(values.argmax(1) == LABELS).astype(float) for values in pair]
    else:
        by_row = [-np.log(values[np.arange(300), LABELS]) for values in pair]
    expected = stats.bootstrap(
        by_row, lambda a, b, axis: (a - b).mean(axis), paired=True, method="percentile", random_state=0
    ).confidence_interval
    result = ensembles.judge({"mine": [pair[0]], "theirs": [pair[1]]}, LABELS, against="theirs", metric=metric)
    line = result.verdicts.iloc[0]
    assert [line["low"], line["high"]] == pytest.approx(expected, abs=0.04 * (expected.high - expected.low))
    assert line["verdict"] == "supported" and "about these models, not the methods" in line["comparison"]
    assert "about these two models and not about the methods" in repr(result)


def test_rows_of_one_group_count_as_one():
    """Ten copies of each row are no further evidence."""
    pair = {"a": probs(1.5, 0), "b": probs(1, 0)}
    groups = np.char.add("patient ", np.arange(300).astype(str))
    once = ensembles.judge({name: [{"probs": p, "groups": groups}] for name, p in pair.items()}, LABELS).verdicts
    copies = {"a": [{"probs": pair["a"].repeat(10, 0), "groups": groups.repeat(10)}], "b": [pair["b"].repeat(10, 0)]}
    pd.testing.assert_frame_equal(ensembles.judge(copies, LABELS.repeat(10)).verdicts, once)


def test_a_csvs_groups_count_as_an_npzs_do(command):
    groups = np.char.add("patient ", (np.arange(300) // 10).astype(str))
    for folder in ("csv", "npz", "ungrouped"):
        write(f"{folder}/a/0.csv", table(probs(1.5, 0)))
    write("csv/b/0.csv", table(probs(1, 0)).assign(Groups=groups))
    write("npz/b/0.npz", {"labels": LABELS, "probs": probs(1, 0), "groups": groups})
    write("ungrouped/b/0.csv", table(probs(1, 0)))
    low = {folder: ensembles.judge(folder).verdicts.loc[0, "low"] for folder in ("csv", "npz", "ungrouped")}
    assert low["csv"] == low["npz"] != low["ungrouped"]


def test_predicted_classes_are_not_taken_for_numbers_however_they_are_numbered():
    codes = np.array([1, 5, 9])
    answers = codes[probs(1, 0).argmax(1)]
    answers[0] = 7  # The test rows lack this class.
    with pytest.raises(ensembles.UserError, match="seems to hold predicted classes"):
        ensembles.judge({"a": [answers]}, codes[LABELS])
    rmse = ensembles.judge({"a": [answers]}, codes[LABELS], metric="rmse").scores.loc[0, "rmse"]
    assert rmse == pytest.approx(metrics.root_mean_squared_error(codes[LABELS], answers))


def test_members_numbers_are_averaged_and_a_method_may_be_called_mean():
    members = NUMBERS[:, None] + np.random.default_rng(1).normal(0, 4, (200, 3))
    result = ensembles.judge({"mean": [members]}, NUMBERS)
    assert result.scores.loc[0, "rmse"] == pytest.approx(metrics.root_mean_squared_error(NUMBERS, members.mean(1)))
    assert "The row mean of the labels always answers" in repr(result)


def test_equal_models_are_not_separated():
    line = ensembles.judge({"a": seeds(1, 2), "b": seeds(1, 2)}, LABELS).verdicts.iloc[0]
    assert (line["ours"], line["n"], line["p"], line["verdict"]) == (0, 2, 1, "cannot tell")


def test_seeds_with_their_own_test_rows_get_the_corrected_resampled_t_test():
    labels = [np.roll(LABELS, seed) for seed in range(5)]
    given = {name: [probs(skill, seed, labels[seed]) for seed in range(5)] for name, skill in (("a", 1.2), ("b", 1))}
    with pytest.raises(ensembles.UserError, match="add train_rows=N"):
        ensembles.judge(given, labels)
    accuracies = [
        [metrics.accuracy_score(y, p.argmax(1)) for y, p in zip(labels, given[name], strict=True)] for name in "ab"
    ]
    differences = np.subtract(*accuracies)
    error = np.sqrt(differences.var(ddof=1) * (1 / 5 + 300 / 1200))
    line = ensembles.judge(given, labels, train_rows=1200).verdicts.iloc[0]
    assert [line["low"], line["high"]] == pytest.approx(stats.t.interval(0.95, 4, differences.mean(), error))


def test_several_data_sets_get_a_pooled_verdict_and_scipys_ranks(tmp_path):
    skills = {"x": (2, 1, 1), "y": (1.1, 3, 0.5), "z": (2.5, 1.5, 0.2)}
    given = {name: dict(zip("abc", map(seeds, row), strict=True)) for name, row in skills.items()}
    result = ensembles.judge(given, dict.fromkeys(skills, LABELS), against="c")
    means = np.array([[np.mean([p.argmax(1) == LABELS for p in given[name][m]]) for m in "abc"] for name in skills])
    assert result.ranks[list("abc")].tolist() == pytest.approx(stats.rankdata(-means, axis=1).mean(0))
    first = result.verdicts.iloc[0]
    assert (first["comparison"], first["n"], first["verdict"]) == ("Pooled over x, y and z: a − c", 9, "supported")
    assert first["ours"] == pytest.approx((means[:, 0] - means[:, 2]).mean()) and len(result.verdicts) == 2 + 3 * 2
    assert (
        "Mean ranks" in result.save(tmp_path).read_text() and "mean rank" in (tmp_path / "leaderboard.tex").read_text()
    )


def test_a_pooled_error_does_not_depend_on_a_data_sets_unit():
    noise = np.random.default_rng(1).normal(size=(2, 3, 200))

    def pooled(unit):
        one = {"a": list(NUMBERS + noise[0]), "b": list(NUMBERS + 2 * noise[1])}
        other = {"a": list(unit * (NUMBERS + 3 * noise[1])), "b": list(unit * (NUMBERS + noise[0]))}
        verdicts = ensembles.judge({"x": one, "y": other}, {"x": NUMBERS, "y": unit * NUMBERS}).verdicts
        return verdicts.loc[0, ["ours", "low", "high"]].tolist()

    assert pooled(1000) == pytest.approx(pooled(1))


def test_a_seed_that_a_method_lacks_is_left_out_of_its_pairs(capsys):
    given = {"a": seeds(2, 4), "b": seeds(1, 4), "c": {seed: probs(0.5, seed) for seed in (0, 1, 3)}}
    verdicts = ensembles.judge(given, LABELS).verdicts
    assert dict(zip(verdicts["comparison"], verdicts["n"], strict=True)) == {"a − b": 4, "a − c": 3, "b − c": 3}
    assert "c lacks seed 2, which is left out of its pairs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("theirs/1.npz", {"labels": np.roll(LABELS, 1), "probs": probs(1, 1)}, "has other labels than in/mine/1.csv"),
        ("theirs/1.npz", {"labels": LABELS[1:], "probs": probs(1, 1)[1:]}, "has 299 labels, but in/mine/1.csv has 300"),
        ("theirs/1.npz", {"labels": LABELS, "probs": np.log(probs(1, 1))}, "Logits need a softmax"),
        ("theirs/1.npz", {"labels": LABELS, "probs": probs(1, 1) / 2}, "they sum to 0.5"),
        ("theirs/1.npz", {"labels": LABELS, "probs": probs(1, 1).T}, "probs has the shape (3, 300)"),
        ("theirs/1.npz", {"labels": LABELS, "logits": probs(1, 1)}, "either probs for classes or mean"),
        ("theirs/1.npz", {"labels": CLASSES[LABELS].astype(object), "probs": probs(1, 1)}, "labels.astype(str)"),
        ("theirs/1.npz", {"labels": LABELS, "mean": LABELS}, "seems to hold predicted classes"),
        ("theirs/3.npz", {"labels": LABELS, "probs": probs(1, 0)}, "is a copy of in/theirs/0.npz"),
        ("mine/1.csv", table(probs(2, 1)).replace("cat", "dog"), "line 2: the label 'dog' has no probabilities"),
        ("mine/1.csv", table(probs(2, 1)).assign(p_ant=np.nan), "line 2: probs has a missing"),
        ("mine/1.csv", table(probs(2, 1))[["label"]].assign(score=1), "needs a column p_<class>"),
        ("mine/1.npz", {"labels": LABELS, "probs": probs(1, 1)}, "are both seed 1"),
        ("mine/1 (copy).csv", table(probs(2, 1)), "is not named for a seed"),
    ],
)
def test_a_faulty_file_is_refused_by_name(command, folder, name, content, message):
    write(folder / name, content)
    code, _, errors = command("judge in --out out")
    assert code == 1 and f"in/{name}" in errors and message in errors and not Path("out").exists()


def test_a_csv_reads_the_same_however_it_was_saved(folder):
    expected = ensembles.judge(folder).scores
    write(folder / "mine/0.csv", table(probs(2, 0)).iloc[:, ::-1], sep=";", decimal=",", encoding="utf-16")
    write(folder / "mine/1.csv", table(probs(2, 1)).rename(columns=str.upper), encoding="utf-8-sig", sep="\t")
    write(folder / "mine/2.csv", table(probs(2, 2)).assign(label=LABELS.astype(float), id=range(300)))
    pd.testing.assert_frame_equal(ensembles.judge(folder).scores, expected)


def test_a_methods_name_stays_text(tmp_path):
    name = "=SUM(1) <b> & 5%"
    page = ensembles.judge({name: seeds(2), "b": seeds(1)}, LABELS, against=name).save(tmp_path)
    assert "<b>" not in page.read_text() and r"\& 5\%" in (tmp_path / "leaderboard.tex").read_text()
    assert f"'{name}" in (tmp_path / "leaderboard.csv").read_text()


def test_our_runs_are_judged_as_report_judges_them_and_stand_beside_files_on_our_splits(command, train):
    settings = f"{TINY['table']} train.epochs=1"
    for seed in range(3):
        for method in ("single", "logistic"):
            run = train(f"{settings} method={method} seed={seed}").folder
            Path("in", method).mkdir(parents=True, exist_ok=True)
            Path("in", method, run.path.name if seed else "0").symlink_to(run.path)
    assert command("report --metric nll --out reported")[0] == command("judge in --metric nll --out judged")[0] == 0
    pages = [Path(name, "leaderboard.md").read_text() for name in ("reported", "judged")]
    reported, judged = (page.split("## Paired differences")[1].split("##")[0] for page in pages)
    assert judged == reported

    shutil.rmtree("in/logistic")
    for seed in range(3):
        examples = ensembles.splits(*settings.split(), seed=seed)
        test = examples.test
        write(f"in/mine/{seed}.npz", {"labels": test.labels, "probs": probs(9, seed, test.labels, 2)})
    assert [len(split.inputs) for split in examples] == list(run.finished()["data"]["sizes"].values())
    np.testing.assert_allclose(
        ensembles.load(run.path).predict(test.inputs).probs, run.predictions()["probs"], atol=1e-6
    )
    assert "mine is better than single" in command("judge in --out judged")[1]
    assert [row["method"] for row in json.loads(Path("judged/leaderboard.json").read_text())["rows"]][:2] == [
        "mine",
        "single",
    ]


def test_judging_in_python_does_not_import_torch(tmp_path):
    program = (
        "import sys, numpy as np, ensembles\n"
        "members = np.random.default_rng(0).dirichlet([1, 1], (2, 3, 40, 2))\n"
        "ensembles.judge({'a': members[0], 'b': members[1]}, np.arange(40) % 2).save(sys.argv[1])\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, str(tmp_path)], cwd=ROOT, check=True)
    assert (tmp_path / "reliability.png").read_bytes().startswith(b"\x89PNG")
