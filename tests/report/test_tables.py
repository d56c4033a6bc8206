"""From records to pages, on records whose every number is known."""

import csv
import io
import re

import pytest
from scipy import stats

from ensembles.commands.tables import command
from ensembles.core.errors import UserError
from ensembles.experiments.records import Records
from ensembles.experiments.tables.spec import load_budget, load_table
from ensembles.report.tables import not_run
from ensembles.report.tables.answer import answer, subjects
from ensembles.report.tables.claims import POSITIVE_CONTROL, as_csv, verdicts
from ensembles.report.tables.figures import member_counts
from ensembles.report.tables.findings import findings, sentences
from ensembles.report.tables.layouts import grid, tidy
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.notes import notes
from ensembles.report.tables.outputs import Results


def entries(experiment, tests, valid=None, setting="s", fingerprint="f", redrawn=False, reductions=()):
    sizes = {"train": 300, "valid": 50, "test": 200}
    return [
        {
            **{"format": 1, "experiment": experiment, "setting": setting, "seed": seed, "marks": [], "tuning": None},
            "scores": {"test": {"accuracy": score}, "valid": {"accuracy": valid[seed] if valid else 0.5}},
            "data": {"sizes": sizes, "subset": False, "fingerprint": fingerprint, "redrawn": redrawn},
            **{"pretrained": [], "params": {"trainable": 10**6, "frozen": 0}, "best_step": 5, "seconds": 1.0},
            **{"machine": "a <b>CPU</b> & 100%", "reductions": list(reductions)},
        }
        for seed, score in enumerate(tests)
    ]


@pytest.fixture
def records(tmp_path):
    return Records(tmp_path / "paper/records")


def sheet(name, records, budget="paper"):
    return FilledTable(load_table(name), load_budget(budget), records)


def higgs(method, *arguments, **more):
    return entries(f"dataset=higgs method={method}", *arguments, **more)


def test_a_cell_shows_mean_sd_gain_and_n_beside_the_published_value(records):
    records.update(higgs("single", [0.7, 0.8, 0.9]) + higgs("sane", [0.72, 0.81]))
    rows = {row[0]: row[1:3] for row in grid(sheet("sane_table1", records)).rows}
    assert rows["Single model"] == ["80.00 ± 10.00, n=3", "78.49"]
    assert rows["SANE, as printed"] == ["76.50 ± 6.36 (+1.50), n=2", "79.22 (+0.73)"]
    assert rows["TabNet"] == ["not run (a)", "78.84‡ (+0.35)"]
    lines = csv.DictReader(io.StringIO(tidy(sheet("sane_table1", records)).csv()))
    tabnet = next(line for line in lines if line["row"] == "TabNet")
    assert (tabnet["mean"], tabnet["n"], tabnet["published"]) == ("", "0", "78.84")


@pytest.mark.parametrize(
    ("scores", "redrawn", "direction", "margin"),
    [
        ([0.75, 0.76, 0.77], False, "supported", 4.3027 / 3**0.5),
        ([0.75, 0.76, 0.77], True, "supported", 4.3027),  # 1/3 + 200/300 is 1.
        ([0.72, 0.73, 0.74], True, "inconclusive", 4.3027),
        ([0.65, 0.66, 0.67], False, "contradicted", 4.3027 / 3**0.5),
    ],
)
def test_verdicts(records, scores, redrawn, direction, margin):
    records.update(higgs("deep_ensemble", [0.7] * 3, redrawn=redrawn) + higgs("sane", scores, redrawn=redrawn))
    verdict = verdicts(sheet("sane_table1", records))[0]
    assert (verdict.effect, verdict.difference.direction(), verdict.reduced) == (0.38, direction, False)
    assert verdict.difference.interval[1] - verdict.difference.mean == pytest.approx(margin, abs=1e-3)


def test_runs_on_other_data_are_not_compared(records):
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", [0.8] * 3, fingerprint="other"))
    assert verdicts(sheet("sane_table1", records))[0].difference is None


def cifar(records, **methods):
    for method, scores in methods.items():
        experiment = f"backbone=resnet6 dataset=cifar10 method={method}"
        records.update(entries(experiment, scores, reductions=["train.epochs=30 (300)"]))
    return sheet("sane_table2", records, "cpu")


def test_a_network_that_stands_in_for_three_is_shown_and_judged_once_under_its_own_name(records):
    cpu = cifar(records, single=[0.5] * 3, sane=[0.51, 0.52, 0.53])
    rows = grid(cpu).rows
    assert [row[0] for row in rows if row[0]] == ["ResNet-6"]
    assert [row[2:6] for row in rows if row[1] == "Single model"] == [
        ["50.00 ± 0.00, n=3", "93.21 on VGG-19", "1.00 M", "1"]
    ]
    assert next(row for row in rows if row[1] == "DivE²")[-1] == "79.12* (+1.96) on ResNet-18"
    (found,) = (verdict for verdict in verdicts(cpu) if verdict.difference)
    assert (found.effect, found.effect_on, found.reduced) == (1.83, "VGG-19", True)
    text = "\n".join(notes(cpu))
    assert all(part in text for part in ("ResNet-6 is our own", "train.epochs=30 (300)", "untuned", "MISSING=1"))


@pytest.mark.parametrize(
    ("ensemble", "control", "outcome"),
    [
        ({}, "not run", "cannot test"),
        ({"deep_ensemble": [0.49, 0.5, 0.52]}, "cannot tell", "cannot test"),
        ({"deep_ensemble": [0.40, 0.41, 0.42]}, "contradicted", "cannot test"),
        ({"deep_ensemble": [0.55, 0.56, 0.57]}, "supported", "contradicted"),
    ],
)
def test_a_reduced_recipe_contradicts_a_claim_only_after_passing_its_positive_control(
    records, ensemble, control, outcome
):
    found = verdicts(cpu := cifar(records, single=[0.5] * 3, sane=[0.30, 0.31, 0.32], **ensemble))
    assert (
        next(each for each in found if each.place.endswith("CIFAR-10: SANE, as printed − Single model")).outcome
        == outcome
    )
    assert (found[-1].claim, found[-1].outcome) == (POSITIVE_CONTROL, control)
    assert f"single model”: at reduced scale, {outcome} on CIFAR-10." in "".join(sentences(findings([cpu])))


@pytest.mark.parametrize(("spread", "outcome"), [(0.0005, "published effect excluded"), (0.01, "cannot tell")])
def test_a_published_effect_outside_the_interval_is_told_from_noise(records, spread, outcome):
    """The published 0.38 points, against margins of 0.12 and 2.5."""
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", [0.7 - spread, 0.7, 0.7 + spread]))
    assert verdicts(sheet("sane_table1", records))[0].outcome == outcome


def test_claims_csv_has_the_corrected_p_that_decides_the_verdict(records):
    """Alone, a gain of 3 ± 1 has p = 0.035. In a family of two, it has twice that."""
    records.update(higgs("sane", [0.72, 0.73, 0.74]) + higgs("single", [0.7] * 3) + higgs("tabnet", [0.7] * 3))
    records.update(higgs("deep_ensemble", [0.74, 0.73, 0.72]))
    _, first, other_family = csv.DictReader(io.StringIO(as_csv([sheet("sane_table1", records)])))
    assert " ".join(first) == "budget table claim comparison published ours low high n p verdict"
    assert (first["table"], first["published"], first["ours"], first["n"]) == ("sane_table1", "0.73", "3", "3")
    assert float(first["p"]) == pytest.approx(2 * stats.ttest_1samp([2, 3, 4], 0).pvalue, rel=1e-4)
    assert float(first["low"]) < 0 and first["verdict"] == "cannot tell"
    assert (float(other_family["p"]), other_family["verdict"]) == (pytest.approx(0.0351, abs=1e-4), "supported")


def test_tied_differences_exclude_no_published_effect(records):
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", [0.7001] * 3))
    assert verdicts(sheet("sane_table1", records))[0].outcome == "cannot tell"


def test_each_reading_meets_the_stacking_of_the_same_reading(records):
    places = [each.place for each in verdicts(sheet("sane_table1", records)) if "Stacking" in each.place]
    assert [place.removeprefix("HIGGS AUC: ") for place in places if "HIGGS AUC" in place] == [
        "SANE, as printed − Stacking",
        "SANE, best reading − Stacking, best reading",
    ]


@pytest.mark.parametrize(
    ("spreads", "said"), [((0.001, 0.01), ", flat gate"), ((0.001, 0.2), ", flat gate on 1 seed"), ((0.1, 0.2), "")]
)
def test_a_flat_gate_is_stated_beside_its_score(records, spreads, said):
    runs = higgs("sane", [0.7, 0.7])
    for run, spread in zip(runs, spreads, strict=True):
        run["params"]["gate"], run["scores"]["test"]["weight_sd"] = 10, spread
    records.update(runs)
    assert f"70.00 ± 0.00, n=2{said}" in [row[1] for row in grid(sheet("sane_table1", records)).rows]


def test_a_choice_shows_validation_scores_of_seeds_that_no_other_table_shows(records):
    key = "backbone=tfm_glove dataset=conll2003 method=single_ens method.scale=3"
    runs = entries(key, [0.9, 0.9])
    for run, seed, score in zip(runs, (0, 100), (0.1, 0.2), strict=True):
        run["seed"], run["scores"] = seed, {"test": {"f1": 0.9}, "valid": {"f1": score}}
    records.update(runs)
    assert [each.values for each in sheet("singleens_scale_choice", records, "cpu").trained] == [{100: 20}]


def test_only_a_table_with_a_measurement_has_a_page_and_the_rest_are_listed(records, tmp_path):
    records.update(higgs("sane", [0.7]) + entries("backbone=resnet20 dataset=cifar10 method=mimo", [0.5, 0.7]))
    (tmp_path / "paper/sane_table2.md").write_text("not run")
    Results(tmp_path).write(["paper"])
    assert [path.name for path in tmp_path.glob("paper/sane*.md")] == ["sane_table1.md"]
    page = (tmp_path / "not_run.md").read_text(encoding="utf-8")
    assert "make reproduce-tables BUDGET=paper TABLES=sane_table2 ONLY=dataset=cifar10,cifar100" in page
    assert "lacks some of its seeds" in page and "method=mimo | 2 | accuracy 60.00 |" in page


def test_sampling_is_chosen_seed_by_seed_on_validation_data(records):
    normal = "backbone=tfm_bert dataset=rotten method=deep_ensemble"
    records.update(entries(normal, [0.9, 0.1], valid=[0.5, 0.7]))
    records.update(entries(f"{normal} method.sampling=bootstrap", [0.2, 0.8], valid=[0.6, 0.6]))
    assert [each.values for each in sheet("singleens_table1", records).trained] == [{0: 20, 1: 10}]


def test_the_cpu_budget_does_without_bootstrap_sampling_until_it_has_every_seed(records):
    def shown(budget):
        table = sheet("singleens_table1", records, budget)
        return [each.values for each in table.trained], "bootstrap was not tried" in "\n".join(notes(table))

    normal = "backbone=tfm_glove dataset=imdb method=deep_ensemble"
    records.update(entries(normal, [0.9, 0.1], valid=[0.5, 0.7]))
    assert (shown("cpu"), shown("paper")) == (([{0: 90, 1: 10}], True), ([], False))
    records.update(entries(f"{normal} method.sampling=bootstrap", [0.2], valid=[0.6]))
    assert shown("cpu") == ([{0: 90, 1: 10}], True)
    records.update(entries(f"{normal} method.sampling=bootstrap", [0.2, 0.8], valid=[0.6, 0.6]))
    assert shown("cpu") == ([{0: 20, 1: 10}], False)


def test_the_notes_say_how_far_members_and_their_weights_differ(records):
    for method, disagreements, spreads in (("deep_ensemble", (0.1, 0.2), (0, 0)), ("sane", (0, 0), (0.01, 0.03))):
        runs = higgs(method, [0.7, 0.7])
        for run, disagreement, spread in zip(runs, disagreements, spreads, strict=True):
            run["scores"]["test"] |= {"disagreement": disagreement, "weight_sd": spread}
        records.update(runs + higgs("single", [0.7, 0.7]))
    text = "\n".join(notes(sheet("sane_table1", records)))
    assert "disagree: Random ensemble 15.00%; SANE, as printed 0.00%." in text and "SANE, as printed 0.02." in text


@pytest.mark.parametrize(
    ("sane", "said"),
    [
        ([0.75, 0.76, 0.77], "SANE: supported. “SANE beats the deep ensemble” is supported in 1 of 1 comparison."),
        ([0.65, 0.70, 0.77], "SANE: not confirmed. “SANE beats the deep ensemble” is supported in 0 of 1 comparison."),
        ([0.63, 0.64, 0.65], "is supported in 0 of 1 comparison, and contradicted in 1."),
        ([0.75], "SANE: not tested. “SANE beats the deep ensemble” has no verdict yet."),
    ],
)
def test_the_answer_follows_from_the_records(records, sane, said):
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", sane))
    assert "".join(answer(*subjects([sheet("sane_table1", records)])).pieces).endswith(said)


def test_the_answer_counts_the_comparisons_that_have_no_verdict(records):
    printed, best = higgs("sane", [0.75, 0.76, 0.77]), higgs("sane", [0.75])
    best[0]["experiment"] = "dataset=higgs loss=full_step loss.softmaxes=1 method=sane method.mix=logits"
    records.update(higgs("deep_ensemble", [0.7] * 3) + printed + best)
    said = "".join(answer(*subjects([sheet("sane_table1", records)])).pieces)
    assert said.endswith("is supported in 1 of 1 comparison. We measured 1 more without a verdict.")


def test_what_is_not_run_counts_the_runs_that_a_lower_budget_lacks(records, tmp_path):
    reduced = Records(tmp_path / "cpu/records")
    reduced.update(entries("backbone=resnet6 dataset=tiny_imagenet method=single", [0.5, 0.6]))
    parts = not_run.section([sheet("sane_table4", records), sheet("sane_table4", reduced, "cpu")])
    said = "".join(piece for part in parts for piece in getattr(part, "pieces", ()))
    assert f"The cpu budget lacks {6 * 3 - 2} of its runs" in said  # six methods with three seeds each


def test_the_answer_is_written_between_the_marks_of_the_readme_beside_the_results(tmp_path):
    records = Records(tmp_path / "out/paper/records")
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", [0.75, 0.76, 0.77]))
    start, end = "Mine\n<!-- answer from out -->", "<!-- end of the answer from out -->\nMine too"
    (tmp_path / "README.md").write_text(f"{start}\nOld\n{end}")
    Results(tmp_path / "out").write(["paper"])
    text = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert text.startswith(f"{start}\n\n- **SANE: supported.**") and text.endswith(end)
    assert "Old" not in text and "(out/claims.png)" in text


def test_the_summary_is_shown_only_with_the_verdicts_that_it_was_written_for(records, tmp_path):
    def front():
        Results(tmp_path).write(["paper"])
        return (tmp_path / "README.md").read_text(encoding="utf-8")

    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", [0.75, 0.76, 0.77]))
    (tmp_path / "summary.md").write_text("A draft.\nSANE won.")
    stamp = re.search("<!--.*-->", front())[0]
    (tmp_path / "summary.md").write_bytes(f"\ufeff{stamp}\r\nSANE won.\r\n".encode())
    assert front().split("\n\n")[1] == "SANE won."
    records.update(higgs("sane", [0.65, 0.66, 0.67]))
    assert "SANE won" not in front()


def test_a_partial_rerun_neither_blanks_nor_pools(records):
    def stored():
        seeds = Records(records.folder).stored["dataset=higgs method=sane"]
        return [entry["scores"]["test"]["accuracy"] for entry in seeds.values()]

    records.update(higgs("sane", [0.1, 0.2, 0.3]))
    records.update(higgs("single", [0.5]), obstacles={"dataset=higgs method=sane": "lacks its data"})
    records.update(higgs("sane", [0.4], setting="new"))
    assert (stored(), records.obstacles) == ([0.1, 0.2, 0.3], {})
    records.update(higgs("sane", [0.9]))
    assert stored() == [0.9, 0.2, 0.3]
    records.update(higgs("sane", [0.4, 0.5, 0.6], setting="new"))
    assert stored() == [0.4, 0.5, 0.6]


@pytest.mark.parametrize(("line", "message"), [("{oops", "Cannot read"), ('{"format": 2}', "needs a newer")])
def test_unreadable_records_are_named(tmp_path, line, message):
    (tmp_path / "higgs.jsonl").write_text(line)
    with pytest.raises(UserError, match=message):
        Records(tmp_path)


def test_a_changed_record_makes_the_pages_stale(records, tmp_path):
    records.update(higgs("sane", [0.7]))
    arguments = ["--results", str(tmp_path), "--budget", "paper"]
    command(arguments)
    assert command([*arguments, "--check"]) == 0
    assert "<b>" not in (tmp_path / "paper/report.html").read_text()
    records.update(higgs("sane", [0.8]))
    with pytest.raises(UserError, match="out of date"):
        command([*arguments, "--check"])


def test_a_lower_nll_supports_a_claim_and_a_users_results_are_not_mixed_with_ours(tmp_path):
    rows = "[{name: A, run: method=single}, {name: B, run: method=sane}]"
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/mine.yaml").write_text(
        f"title: T\nrun: dataset=higgs\ncolumns: [{{name: N, metric: nll}}]\nblocks: [{{rows: {rows}}}]\n"
        "claims: [{text: B wins, row: B, than: [A]}]"
    )
    runs = higgs("single", [0.5] * 3) + higgs("sane", [0.30, 0.31, 0.32])
    for run in runs:
        run["scores"]["test"] = {"nll": run["scores"]["test"]["accuracy"]}
    Records(tmp_path / "results/paper/records").update(runs)
    assert command(["--config-dir", str(tmp_path)]) == 0
    assert "| N: B − A | −0.1900 | −0.2148 to −0.1652 | 3 | < 0.001 | supported |".replace("<", r"\<") in (
        tmp_path / "results/claims.md"
    ).read_text(encoding="utf-8")
    with pytest.raises(UserError, match="results of your own tables"):
        command(["--results", str(tmp_path / "results")])


@pytest.mark.parametrize(
    ("name", "counts"),
    [("sane_figure4", [2, 3, 4, 5, 6, 7, 8]), ("singleens_figure2", [1, 3, 5, 9]), ("singleens_figure3", [1, 3, 5, 9])],
)
def test_a_curve_puts_each_column_at_its_number_of_members(name, counts, tmp_path):
    assert member_counts(FilledTable(load_table(name), load_budget("cpu"), Records(tmp_path))) == counts
