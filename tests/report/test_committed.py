"""The committed results, and the prose and the settings that depend on them."""

import csv
import json
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from functools import cache

import pytest

from ensembles.config.overrides import settings_of
from ensembles.experiments.plan import plan
from ensembles.experiments.records import Records
from ensembles.experiments.tables import work
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.recorded import RecordedCell
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.survey import is_complete
from ensembles.report.tables import costs, layouts, outputs
from ensembles.report.tables.notes import details, notes
from tests.support import ROOT, config, real_data

RESULTS = ROOT / "results"


def claims():
    with (RESULTS / "claims.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def front():
    return outputs.Results(RESULTS).front_page()


def sheet(name, budget):
    (found,) = (filled for filled in front().everything if (filled.table.name, filled.budget.name) == (name, budget))
    return found


def everything(budget, **flags):
    return Request(load_budget(budget), [load_table(name) for name in table_names()], optional=True, **flags)


def test_the_pages_are_current_and_need_no_torch():
    code = "import sys, ensembles.commands.tables as o; o.command(['--check']); print('torch' in sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert process.stdout == "False\n", process.stderr


def test_the_readme_has_the_answer_with_which_the_results_open():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    quoted = readme.partition("<!-- answer from results -->")[2].partition("![")[0].strip()
    assert 3 <= len(quoted.splitlines()) <= 5 and not re.search("Holm|reading|control", quoted)
    assert (RESULTS / "README.md").read_text(encoding="utf-8").split("\n\n")[1] == quoted


def test_every_table_shows_all_its_published_values_and_at_most_three_notes():
    for merged in front().tables:
        shown = " ".join(text for row in layouts.grid(merged).rows for text in row).replace("−", "-")
        for cell in merged.as_in_the_paper:
            assert (cell.printed or "").partition(" (")[0] in shown, (merged.table.name, cell.place)
        assert len(notes(merged)) <= 3


def test_each_numbers_link_and_command_lead_to_just_the_runs_that_it_is_the_mean_of():
    checked = 0
    for merged in front().tables:
        lines = {}
        for name, *_, link, command in merged.records().rows:
            if name:
                current = lines.setdefault(f"#{name.anchor}", [])
            current.append((link, command))
        numbers = [text for row in layouts.grid(merged, linked=True).rows for text in row if getattr(text, "href", "")]
        for number in numbers:
            linked = [record for link, _ in lines[number.href] for record in linked_records(link.href)]
            commanded = [run for _, command in lines[number.href] for run in commanded_runs(command)]
            assert sorted(commanded) == sorted((record["experiment"], record["seed"]) for record in linked)
            if number[0] != "u":  # It is not "undefined".
                assert printed_mean(number) in possible_means(linked, number), (merged.table.name, number)
            checked += 1
    assert checked > 200


def linked_records(href):
    file, first, last = re.fullmatch(r"(.+)#L(\d+)-L(\d+)", href).groups()
    lines = (RESULTS / file).read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines[int(first) - 1 : int(last)]]


@cache
def commanded_runs(command):
    variables = dict(word.split("=", 1) for word in shlex.split(command)[2:])
    assert variables.keys() == {"BUDGET", "TABLES", "ONLY", "EXACT"}
    budget, table = load_budget(variables["BUDGET"]), load_table(variables["TABLES"])
    request = Request(budget, [table], only=variables["ONLY"], exact=True)
    return [(key, seed) for key, wanted in request.wanted.items() for seed in wanted.seeds]


def printed_mean(text):
    return re.match(r"−?[\d.]+", text)[0].replace("−", "-")


def possible_means(records, text):
    """The records' mean of every metric and view, as a fraction and in per cent."""
    digits = len(printed_mean(text).partition(".")[2])
    means = set()
    for view, scores in records[0]["scores"].items():
        for metric in scores:
            mean = statistics.fmean(record["scores"].get(view, {}).get(metric, 0) for record in records)
            means |= {f"{factor * mean + slack:.{digits}f}" for factor in (1, 100) for slack in (-1e-9, 1e-9)}
    return means


def test_the_page_needs_no_other_file_to_show_and_each_of_its_links_leads_somewhere():
    page = (RESULTS / "index.html").read_text(encoding="utf-8")
    assert set(re.findall(r' src="(\w+):', page)) == {"data"} and "<link" not in page and "<script" not in page
    anchors = re.findall(r' id="([^"]+)"', page)
    assert len(anchors) == len(set(anchors))
    for link in set(re.findall(r' href="([^"]+)"', page)):
        file, _, anchor = link.partition("#")
        assert (RESULTS / file).is_file() if file else anchor in anchors, link


def test_every_verdict_agrees_with_its_p_and_its_interval():
    tested = [line for line in claims() if line["p"] and line["verdict"] != "cannot test"]
    assert tested
    for line in tested:
        resolved = float(line["low"]) > 0 or float(line["high"]) < 0
        assert resolved == (float(line["p"]) < 0.05) == (line["verdict"] in ("supported", "contradicted")), line


def test_a_pooled_claim_counts_every_seed_that_its_data_sets_own_lines_show():
    shares = [share for subject in front().subjects for claim in subject.claims for share in claim.counted]
    of_one_network = [share for share in shares if len(share.used) == 1]
    assert of_one_network
    for share in of_one_network:
        (comparison,) = share.used
        assert share.difference.n == comparison.difference.n, comparison.place


def test_singleens_table6_names_the_papers_networks_at_the_cpu_budget_too():
    headings = [measured.cell.heading for measured in sheet("singleens_table6", "cpu").rows[0]]
    assert headings == ["IMDB, TFM:GloVe", "IMDB, TFM:BERT", "CoNLL-2003, TFM:ELMo"]


def test_a_pooled_line_names_its_metrics_only_where_they_differ():
    names = [line["comparison"] for line in claims()]
    # The paper gives XGBoost no accuracy on HIGGS.
    assert "Pooled over HIGGS (AUC) and Blastchar (accuracy): SANE, best reading − XGBoost" in names
    assert "Pooled over HIGGS and Blastchar: SANE, best reading − TabNet" in names


def test_our_deep_ensemble_is_within_the_published_spread_or_better_on_all_seven_sets():
    cells = sheet("deep_ensembles_table1", "paper").cells
    ours = [each for each in cells if each.cell.row.name == "Deep ensemble" and each.cell.variant == "rate 0.01"]
    assert len(ours) == 7 * 2
    for each in ours:
        mean, spread = map(float, each.cell.printed.split(" ± "))
        assert len(each.values) == len(each.cell.seeds) and each.mean <= mean + spread, each.cell.place


def test_what_the_answer_remarks_on_the_checkerboard_holds():
    control = [line for line in claims() if "a hundredth of its weights" in line["claim"]]
    assert control and all(line["verdict"] != "supported" for line in control)


def mean_of(table, row, dataset):
    """The first of a row's scores on a data set, at the cpu budget."""
    cells = [each for each in sheet(table, "cpu").cells if each.values]
    return next(each.mean for each in cells if (each.cell.row.name, each.cell.dataset) == (row, dataset))


def test_snapshots_fall_below_the_single_model_as_the_answer_remarks():
    for dataset in ("cifar10", "cifar100"):
        assert mean_of("sane_table2", "Snapshot ensemble", dataset) < mean_of("sane_table2", "Single model", dataset)


def test_the_wide_single_model_is_ahead_on_cifar_alone_as_the_answer_remarks():
    lines = [line for line in claims() if line["comparison"].endswith("Wide single model")]
    on_one_dataset = [line for line in lines if line["table"] in ("sane_table1", "sane_table2")]
    assert on_one_dataset
    for line in on_one_dataset:
        assert (line["verdict"] == "contradicted") == ("CIFAR" in line["comparison"]), line["comparison"]


def test_what_the_answer_remarks_on_rotten_holds():
    (subject,) = (each for each in front().subjects if each.pool.title == "SingleEns")
    effects = {share.cell.dataset: share.effect for share in subject.main[0].counted}
    assert effects["rotten"] > sum(effects.values()) / 2
    assert mean_of("singleens_table1", "Single", "rotten") == pytest.approx(85.01, abs=0.5)


def test_a_comparison_names_a_reconstruction_or_an_oracle_as_its_row_does():
    for name, mark in [("DivE²", "reconstruction"), ("true confidence", "oracle")]:
        comparisons = [line["comparison"] for line in claims() if name in line["comparison"]]
        assert comparisons and all(f"{name} ({mark}" in comparison for comparison in comparisons)


def test_score_against_cost_shows_reconstructions_and_no_oracle():
    drawn = {
        merged.table.name: {point.name for panel in costs.panels(merged) for point in panel.points}
        for merged in front().tables
        if merged.table.name in ("sane_table2", "sane_figure1")
    }
    assert {"Diversified ensemble (reconstruction)", "DivE² (reconstruction)"} <= drawn["sane_table2"]
    assert drawn["sane_figure1"] and not any("oracle" in name for name in drawn["sane_figure1"])


def test_the_best_reading_is_described_without_a_tables_number_of_members():
    described = "SANE's best reading is method=sane loss=full_step loss.softmaxes=1 method.mix=logits. It had"
    assert any(line.startswith(described) for line in details(sheet("sane_table6", "cpu")))


def test_sane_has_more_weights_than_the_deep_ensemble_as_the_answer_remarks():
    claimed = [one for one in front().subjects[0].comparisons if one.claim.text == "SANE beats the deep ensemble"]
    measured = [one for one in claimed if one.difference]
    assert measured and all(one.more.weights > one.less.weights for one in measured)


def test_the_tiny_imagenet_records_have_ten_classes_as_the_answer_remarks():
    stored = Records(RESULTS / "cpu/records").stored
    records = [each for key, seeds in stored.items() if "dataset=tiny_imagenet" in key for each in seeds.values()]
    # A class has 500 images to train on and 50 to test on.
    assert {sum(each["data"]["sizes"].values()) for each in records} == {10 * 550}


def test_every_best_reading_is_the_one_that_validated_best():
    cells = sheet("sane_reading_choice", "cpu").cells
    assert all(each.values for each in cells)
    best = max(cells, key=lambda each: each.mean).cell
    expected = settings_of(best.row.run, "method.mix=logits" * (best.column.view == "mixed_logits"))
    rows = [row for name in table_names() for block in load_table(name).blocks for row in block.rows]
    readings = [settings_of(row.run) for row in rows if row.reading_of and "method=sane" in row.run.split()]
    assert readings and all(each | {"K": ""} == expected | {"K": ""} for each in readings)


def test_each_recipes_scale_is_the_one_that_validated_best():
    columns = list(zip(*sheet("singleens_scale_choice", "cpu").rows, strict=True))
    whole = [column for column in columns if all(each.values for each in column)]
    assert whole
    for column in whole:
        best = max(column, key=lambda each: each.mean).cell
        assert config(f"method=single_ens {best.column.run} budget=cpu").method.scale == float(best.row.name)


def test_the_plan_is_within_a_factor_of_two_of_the_recorded_times():
    wanted, times = everything("cpu").wanted, {}
    for key, records in Records(RESULTS / "cpu/records").stored.items():
        planned, recorded = times.setdefault(wanted[key].example.dataset, [[], []])
        planned += [wanted[key].cost] * len(records)
        recorded += [record["seconds"] for record in records.values()]
    for dataset, (planned, recorded) in times.items():
        assert 0.5 < sum(planned) / sum(recorded) < 2, dataset


def test_every_network_of_the_paper_budget_has_an_estimate_of_gpu_time():
    request = everything("paper")
    lacking = [wanted for key, wanted in request.wanted.items() if not work.gpu_seconds(request.budget, key)]
    assert {wanted.example.settings["method"] for wanted in lacking} <= {"logistic", "lightgbm", "xgboost"}


@pytest.mark.slow
@pytest.mark.parametrize("budget", outputs.COMMITTED)
def test_the_records_are_of_todays_settings_and_searches(budget):
    """Where the data and the pretrained weights are at hand, since a record's hash includes them.

    A record without its parts counts as missing anyway.
    """
    request = everything(budget, overrides=[f"data_dir={real_data('blastchar')}", "device=cpu"])
    records, checked = Records(RESULTS / budget / "records"), 0
    assert records.stored.keys() <= request.wanted.keys()
    for key, wanted in request.wanted.items():
        complete = {seed: record for seed, record in records.stored.get(key, {}).items() if is_complete(record)}
        if not complete:
            continue
        (planned,) = plan([request.engine_cell(wanted)], download=False)
        if not planned.obstacle and not (
            wanted.example.dataset == "higgs" and complete[min(complete)]["data"]["subset"]
        ):
            assert not RecordedCell(key, planned, request, records).outdated(complete), key
            checked += 1
    assert checked


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("budget", outputs.COMMITTED)
def test_the_latex_compiles(budget, tmp_path):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}", "tables.tex"]
    process = subprocess.run(command, cwd=RESULTS / budget, capture_output=True)
    assert process.returncode == 0, process.stdout[-2000:]
    assert b"Overfull" not in process.stdout and b"Float too large" not in process.stdout
