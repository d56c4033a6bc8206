"""From records to pages, on records whose every number is known."""

import csv
import io
import json
import re

import pytest
from matplotlib.figure import Figure

from ensembles.commands.tables import command
from ensembles.core.errors import UserError
from ensembles.core.metric_table import written
from ensembles.experiments.records import Records
from ensembles.report.tables import latex, not_run, numbers
from ensembles.report.tables.figures import curves, member_counts, superclasses
from ensembles.report.tables.layouts import grid
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.notes import details, notes
from ensembles.report.tables.outputs import Results
from ensembles.report.tables.texts import tidy
from tests.report.made_up import cifar, entries, higgs, sheet
from tests.write_support import Killed, contents, killed_at


def alone(filled):
    return MergedTable([filled], filled)


def test_a_cell_shows_mean_and_sd_beside_the_published_value(records):
    records.update(higgs("single", [0.7, 0.8, 0.9]) + higgs("sane", [0.72, 0.81]))
    shown = grid(alone(sheet("sane_table1", records)))
    assert shown.flat_header[:3] == ["Method", "HIGGS accuracy: Paper", "HIGGS accuracy: Ours"]
    rows = {row[0]: row[1:3] for row in shown.rows}
    assert rows["Single model"] == ["78.49", "80.00 ± 10.00"]
    assert rows["SANE, as printed"] == ["79.22", "76.50 ± 6.36, n=2"]
    assert rows["TabNet"] == ["78.84‡", "not run"]
    assert [shown.rows[number][0] for number in shown.light_rules] == ["Logistic regression"]
    lines = list(csv.DictReader(io.StringIO(tidy(sheet("sane_table1", records)).csv())))
    tabnet, sane = (next(line for line in lines if line["row"] == row) for row in ("TabNet", "SANE, as printed"))
    assert (tabnet["mean"], tabnet["n"], tabnet["published"]) == ("", "0", "78.84")
    assert float(sane["gain"]) == 1.5


def test_our_network_has_a_block_of_its_own_after_all_that_the_paper_prints(records):
    cpu = cifar(records, single=[0.5] * 3, sane=[0.51, 0.52, 0.53])
    shown = grid(alone(cpu))
    assert [row[0] for row in shown.rows if row[0]] == ["VGG-19", "ResNet-18", "ResNet-32", "ResNet-6"]
    assert shown.header[2:] == ["Paper", "Ours, reduced", "Paper", "Ours"]
    singles = [row[2:4] for row in shown.rows if row[1] == "Single model"]
    assert singles == [["93.21", ""], ["95.07", ""], ["93.17", ""], ["", "50.00 ± 0.00"]]
    assert sum(row[column][:1].isdigit() for row in shown.rows for column in (2, 4)) == 36
    text = "\n".join(details(cpu))
    assert all(part in text for part in ("ResNet-6 is our own", "train.epochs=30 (300)", "no search", "MISSING=1"))


def test_a_wide_table_spans_both_columns_of_a_paper_and_a_narrow_one_does_not(records):
    assert latex.table_file(alone(sheet("sane_table1", records)), False).startswith(r"\begin{table*}")
    assert latex.table_file(alone(sheet("sane_appendix_d", records)), False).startswith(r"\begin{table}")


@pytest.mark.parametrize(("spreads", "mark"), [((0.001, 0.01), "♭"), ((0.001, 0.2), "♭"), ((0.1, 0.2), "")])
def test_a_flat_gate_is_marked_beside_its_score(records, spreads, mark):
    runs = higgs("sane", [0.7, 0.7])
    for run, spread in zip(runs, spreads, strict=True):
        run["params"]["gate"], run["scores"]["test"]["weight_sd"] = 10, spread
    records.update(runs)
    merged = alone(sheet("sane_table1", records))
    assert f"70.00 ± 0.00{mark}" in [row[2] for row in grid(merged).rows]
    assert ("nearly alike" in " ".join(notes(merged))) == bool(mark)


def test_a_choice_shows_validation_scores_of_seeds_that_no_other_table_shows(records):
    key = "backbone=tfm_glove dataset=conll2003 method=single_ens method.scale=3"
    runs = entries(key, [0.9, 0.9])
    for run, seed, score in zip(runs, (0, 100), (0.1, 0.2), strict=True):
        run["seed"], run["scores"] = seed, {"test": {"f1": 0.9}, "valid": {"f1": score}}
    records.update(runs)
    assert [each.values for each in sheet("singleens_scale_choice", records, "cpu").trained] == [{100: 20}]


def test_only_a_table_with_a_measurement_has_a_page_and_the_rest_are_listed(records, tmp_path):
    records.update(higgs("sane", [0.7]) + entries("backbone=resnet20 dataset=cifar10 method=mimo", [0.5, 0.7]))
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
        return [each.values for each in table.trained], "bootstrap was not tried" in "\n".join(details(table))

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
    text = "\n".join(details(sheet("sane_table1", records)))
    assert "disagree: Random ensemble 15.00%; SANE, as printed 0.00%." in text and "SANE, as printed 0.02." in text


def test_the_notes_keep_two_networks_on_one_data_set_apart(records):
    for backbone, disagreement, epochs in (("tfm_elmo", 0.1, 4), ("tfm_glove", 0.3, 6)):
        experiment = f"backbone={backbone} dataset=conll2003 method=deep_ensemble"
        (run,) = entries(experiment, [0.7], reductions=[f"train.epochs={epochs} (150)"])
        run["scores"]["test"] |= {"f1": 0.7, "disagreement": disagreement}
        records.update([run])
    found = details(sheet("singleens_table2", records, "cpu"))
    for network, share, epochs in (("small TFM:BERT-Base", "10.00%", 4), ("small TFM:GloVe", "30.00%", 6)):
        reductions, members = [line for line in found if f"CoNLL-2003 with {network}" in line][1:]
        assert reductions.endswith(f"in brackets: train.epochs={epochs} (150).")
        assert members.endswith(f"disagree: NormalEns {share}.")


def test_what_is_not_run_counts_the_runs_that_a_lower_budget_lacks(records, tmp_path):
    reduced = Records(tmp_path / "cpu/records")
    reduced.update(entries("backbone=resnet6 dataset=tiny_imagenet method=single", [0.5, 0.6]))
    parts = not_run.section([sheet("sane_table4", records), sheet("sane_table4", reduced, "cpu")])
    said = "".join(piece for part in parts for piece in getattr(part, "pieces", ()))
    assert f"The cpu budget lacks {6 * 3 - 2} of its runs" in said  # six methods with three seeds each


def test_the_answer_is_written_between_the_marks_of_the_readme_beside_the_results(tmp_path):
    records = Records(tmp_path / "out/paper/records")
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("best", [0.75, 0.76, 0.77]))
    start, end = "Mine\n<!-- answer from out -->", "<!-- end of the answer from out -->\nMine too"
    (tmp_path / "README.md").write_text(f"{start}\nOld\n{end}")
    Results(tmp_path / "out").write(["paper"])
    text = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert text.startswith(f"{start}\n\n- **SANE beats the deep ensemble: yes.**") and text.endswith(end)
    assert "Old" not in text and "(out/claims.png)" in text


def test_the_summary_is_shown_only_with_the_verdicts_that_it_was_written_for(records, tmp_path):
    def front():
        Results(tmp_path).write(["paper"])
        return (tmp_path / "README.md").read_text(encoding="utf-8")

    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("best", [0.75, 0.76, 0.77]))
    (tmp_path / "summary.md").write_text("A draft.\nSANE won.")
    stamp = re.search("<!--.*-->", front())[0]
    (tmp_path / "summary.md").write_bytes(f"\ufeff{stamp}\r\nSANE won.\r\n".encode())
    assert front().split("\n\n")[1] == "SANE won."
    records.update(higgs("best", [0.65, 0.66, 0.67]))
    assert "SANE won" not in front()


def test_a_partial_rerun_neither_blanks_nor_pools_nor_is_lost(records):
    def stored():
        seeds = Records(records.folder).stored["dataset=higgs method=sane"]
        return [entry["scores"]["test"]["accuracy"] for entry in seeds.values()]

    records.update(higgs("sane", [0.1, 0.2, 0.3]))
    records.update(higgs("single", [0.5]), obstacles={"dataset=higgs method=sane": "lacks its data"})
    first, second, third = higgs("sane", [0.4, 0.5, 0.6], setting="new")
    records.update([first])
    assert (stored(), records.obstacles) == ([0.1, 0.2, 0.3], {})
    records.update(higgs("sane", [0.9]))
    Records(records.folder).update([second])
    assert stored() == [0.9, 0.2, 0.3]
    Records(records.folder).update([third])
    assert stored() == [0.4, 0.5, 0.6] and not list(records.folder.glob("waiting/*"))


def test_another_machines_records_add_seeds_and_replace_only_older_runs(records, tmp_path):
    def dated(runs, *days):
        return [run | {"finished": f"2026-01-0{day}T00:00:00Z"} for run, day in zip(runs, days, strict=True)]

    records.update(dated(higgs("sane", [0.1, 0.2]), 2, 2))
    other = Records(tmp_path / "other/paper/records")
    other.update(dated(higgs("sane", [0.7, 0.8, 0.9]), 1, 3, 1))
    records.update(records.news_in(other))
    merged = records.stored["dataset=higgs method=sane"].values()
    assert [record["scores"]["test"]["accuracy"] for record in merged] == [0.1, 0.8, 0.9]
    with pytest.raises(UserError, match="holds no records"):
        command(["--results", str(tmp_path), "--add", str(tmp_path / "nothing")])


@pytest.mark.parametrize(("their_day", "said"), [(1, "Left out dataset=higgs"), (3, "2 new records of other settings")])
def test_a_shard_that_saw_other_data_replaces_nothing_and_is_named(
    their_day, said, records, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(Results, "write", lambda *_: [])
    ours = [run | {"finished": "2026-01-02"} for run in higgs("sane", [0.1] * 4)[::2]]
    theirs = [run | {"finished": f"2026-01-0{their_day}"} for run in higgs("sane", [0.9] * 4, setting="other")[1::2]]
    records.update(ours)
    Records(tmp_path / "other/paper/records").update(theirs)
    command(["--results", str(tmp_path), "--add", str(tmp_path / "other")])
    assert list(Records(records.folder).stored["dataset=higgs method=sane"].values()) == ours
    assert said in capsys.readouterr().err


def test_the_first_releases_choice_of_a_reading_still_fills_its_table(records):
    (run,) = entries("backbone=resnet6 dataset=cifar100 dataset.validation_share=0.2 method=sane", [0.4])
    run["seed"], run["data"]["sizes"]["test"] = 100, 4000
    records.folder.mkdir(parents=True)
    (records.folder / "cifar100.jsonl").write_text(json.dumps(run))
    assert sheet("sane_reading_choice", Records(records.folder), "cpu").trained[0].values == {100: 50}


@pytest.mark.parametrize(
    "name", ["README.md", "index.html", "claims.csv", "claims.png", "cost/sane_table1.png", "paper/sane_table1.csv"]
)
def test_a_file_of_the_users_is_refused_before_any_training(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="--results"):
        Results(tmp_path).check("paper")
    assert (tmp_path / name).read_text() == "mine"


def test_pages_replace_and_remove_only_their_own_files(records, tmp_path):
    records.update(higgs("sane", [0.7]))
    mine = [tmp_path / name for name in ("paper/sane_table2.csv", "claims.png", "README.md")]
    for path in mine:
        path.write_text("mine")
    with pytest.raises(UserError, match=r"README\.md would be replaced.*\n.*--results"):
        command(["--results", str(tmp_path)])
    mine.pop().unlink()
    Results(tmp_path).write(["paper"])
    assert (tmp_path / "paper/sane_table1.csv").exists()
    (records.folder / "higgs.jsonl").unlink()
    Results(tmp_path).write(["paper"])
    assert not (tmp_path / "paper/sane_table1.csv").exists()
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_a_kill_halfway_leaves_whole_pages_and_the_next_write_finishes_them(tmp_path):
    (tmp_path / "tables").mkdir()
    cell = "columns: [{name: A, run: dataset=higgs}]\nblocks: [{rows: [{name: B, run: method=sane}]}]"
    (tmp_path / "tables/t.yaml").write_text(f"title: T\n{cell}")
    results = Results(tmp_path / "results", tmp_path)
    results.records("paper").update(higgs("sane", [0.7]))

    def pages():
        return {name: content for name, content in contents(results.folder).items() if not name.startswith(".")}

    results.write(["paper"])
    old = pages()
    results.records("paper").update(higgs("sane", [0.8]))
    for step in range(20):
        with pytest.raises(Killed), killed_at(step, results.folder):
            results.write(["paper"])
        left = pages()
        if left != old:
            break
    results.write(["paper"])
    new = pages()
    assert left not in (old, new) and not results.stale(["paper"])
    assert all(content in (old.get(name), new.get(name)) for name, content in left.items())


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
    line = "| B wins | Pooled over HIGGS: B − A | supported | −0.1900 | −0.2148 to −0.1652 | 3 |"
    assert line in (tmp_path / "results/claims.md").read_text(encoding="utf-8")
    with pytest.raises(UserError, match="results of your own tables"):
        command(["--results", str(tmp_path / "results")])


@pytest.mark.parametrize(
    ("name", "counts"),
    [("sane_figure4", [2, 3, 4, 5, 6, 7, 8]), ("singleens_figure2", [1, 3, 5, 9]), ("singleens_figure3", [1, 3, 5, 9])],
)
def test_a_curve_puts_each_column_at_its_number_of_members(name, counts, tmp_path):
    assert member_counts(sheet(name, Records(tmp_path), "cpu")) == counts


def test_a_curve_says_how_many_seeds_its_points_have(records):
    cifar(records, sane=[0.7] * 5, fge=[0.6] * 3, snapshot=[0.6])
    records.update(entries("K=2 backbone=resnet6 dataset=cifar10 method=sane", [0.7] * 3))
    draw, _ = curves(sheet("sane_figure4", records, "cpu"))
    figure = Figure()
    draw(figure)
    _, names = figure.axes[0].get_legend_handles_labels()
    assert names == ["Fast ensemble, 3 seeds", "Snapshot ensemble, 1 seed", "SANE, as printed, 3 to 5 seeds"]


def test_a_difference_that_rounds_to_zero_has_no_minus():
    assert [numbers.plain(-0.001), numbers.signed(-0.001), numbers.signed(-0.01)] == ["0.00", "+0.00", "−0.01"]
    assert [written(-1e-6, "accuracy"), written(-1e-6, "accuracy", signed=True)] == ["0.0000", "+0.0000"]
    assert [written(-0.0, "rmse"), written(-0.25, "rmse", signed=True)] == ["0.000", "-0.2500"]


def test_the_figure_of_superclasses_names_any_number_of_members(records):
    (record,) = entries("backbone=vgg19 dataset=cifar100 method=sane", [0.5])
    records.update([record | {"superclasses": {"0": [1] * 27}}])
    draw, _ = superclasses(sheet("sane_figure3", records))
    figure = Figure()
    draw(figure)
    _, names = figure.axes[0].get_legend_handles_labels()
    assert [names[0], names[8], *names[25:]] == ["Member A", "Member I", "Member Z", "Member 27"]


def test_a_users_pool_answers_one_claim_over_several_tables(tmp_path):
    (tmp_path / "tables/pools").mkdir(parents=True)
    (tmp_path / "tables/pools/both.yaml").write_text("title: Mine\ntables: [higgs, digits]")
    records = Records(tmp_path / "results/paper/records")
    for name, gain in (("higgs", 0.02), ("digits", 0.04)):
        (tmp_path / f"tables/{name}.yaml").write_text(
            f"title: T\nrun: dataset={name}\ncolumns: [{{name: N}}]\nclaims: [{{text: B wins, row: B, than: [A]}}]\n"
            "blocks: [{rows: [{name: A, run: method=single}, {name: B, run: method=sane}]}]"
        )
        records.update(entries(f"dataset={name} method=single", [0.5] * 3))
        records.update(entries(f"dataset={name} method=sane", [0.499 + gain, 0.5 + gain, 0.501 + gain]))
    (subject,) = Results(tmp_path / "results", tmp_path).front_page().subjects
    (claim,) = subject.main
    assert (len(claim.counted), claim.difference.mean) == (2, pytest.approx(3))
