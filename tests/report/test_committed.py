"""The committed results, and the prose and the settings that depend on them."""

import csv
import re
import shutil
import subprocess
import sys

import pytest

from ensembles.config.overrides import settings_of
from ensembles.experiments.plan import plan
from ensembles.experiments.records import Records
from ensembles.experiments.tables.request import RecordedCell, Request
from ensembles.report.tables import outputs
from ensembles.report.tables.claims import verdicts
from tests.support import ROOT, config, real_data

RESULTS = ROOT / "results"


def claims():
    with (RESULTS / "claims.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def winner(table):
    """The cell of a choice with the best validation score."""
    (sheet,) = (each for each in outputs.Results(RESULTS).tables("cpu") if each.table.name == table)
    assert all(each.values for each in sheet.cells)
    return max(sheet.cells, key=lambda each: each.mean).cell


def test_the_pages_are_current_and_need_no_torch():
    code = "import sys, ensembles.commands.tables as o; o.command(['--check']); print('torch' in sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert process.stdout == "False\n", process.stderr


def test_the_readme_has_the_answer_with_which_the_results_open():
    answers = [
        re.findall(r"^- \*\*(?:SANE|SingleEns|Deep Ensembles): .*", page.read_text(encoding="utf-8"), re.MULTILINE)
        for page in (ROOT / "README.md", RESULTS / "README.md")
    ]
    assert len(answers[0]) == 3 and answers[0] == answers[1]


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


def test_our_deep_ensemble_is_within_the_published_spread_or_better_on_all_seven_sets():
    (sheet,) = (each for each in outputs.Results(RESULTS).tables("paper") if each.table.name == "deep_ensembles_table1")
    ours = [each for each in sheet.cells if each.cell.row.name == "Deep ensemble" and each.cell.names[1] == "0.01"]
    assert len(ours) == 7 * 2
    for each in ours:
        mean, spread = map(float, each.cell.printed.split(" ± "))
        assert len(each.values) == len(each.cell.seeds) and each.mean <= mean + spread, each.cell.place


def test_what_the_answer_remarks_on_the_checkerboard_holds():
    control = [line for line in claims() if "a hundredth of its weights" in line["claim"]]
    assert control and all(line["verdict"] != "supported" for line in control)


def test_sane_has_more_weights_than_the_deep_ensemble_as_the_answer_remarks():
    def pairs():
        for budget in outputs.COMMITTED:
            for sheet in outputs.Results(RESULTS).tables(budget):
                claimed = (each for each in verdicts(sheet) if each.claim.text == "SANE beats the deep ensemble")
                yield from ((each.more.weights, each.less.weights) for each in claimed if each.difference)

    weights = list(pairs())
    assert weights and all(sane > ensemble for sane, ensemble in weights)


def test_the_tiny_imagenet_records_have_ten_classes_as_the_answer_remarks():
    stored = Records(RESULTS / "cpu/records").stored
    records = [each for key, seeds in stored.items() if "dataset=tiny_imagenet" in key for each in seeds.values()]
    # A class has 500 images to train on and 50 to test on.
    assert {sum(each["data"]["sizes"].values()) for each in records} == {10 * 550}


def test_every_best_reading_is_the_one_that_validated_best():
    best = winner("sane_reading_choice")
    expected = settings_of(best.row.run, "method.mix=logits" * (best.column.view == "mixed_logits"))
    rows = [
        row for sheet in outputs.Results(RESULTS).tables("cpu") for block in sheet.table.blocks for row in block.rows
    ]
    readings = [settings_of(row.run) for row in rows if row.reading_of and "method=sane" in row.run.split()]
    assert readings and all(each | {"K": ""} == expected | {"K": ""} for each in readings)


def test_the_small_taggers_scale_is_the_one_that_validated_best():
    chosen = config("method=single_ens dataset=conll2003 backbone=tfm_glove budget=cpu").method.scale
    assert chosen == float(winner("singleens_scale_choice").row.name)


@pytest.mark.slow
@pytest.mark.parametrize("budget", outputs.COMMITTED)
def test_the_records_are_of_todays_settings_and_searches(budget):
    """Where the data and the pretrained weights are at hand, since a record's hash includes them."""
    filled, checked = outputs.Results(RESULTS).tables(budget), 0
    overrides, stored = [f"data_dir={real_data('blastchar')}", "device=cpu"], filled[0].records.stored
    request = Request(filled[0].budget, [each.table for each in filled], overrides, optional=True)
    wanted = {key: cell for each in filled for key, cell in request.experiments(each.table).items() if key in stored}
    assert wanted.keys() == stored.keys()
    for key in sorted(wanted, key=lambda key: settings_of(key)["dataset"]):
        (planned,) = plan([wanted[key]], download=False)
        if not planned.obstacle and not ("higgs" in key and stored[key][0]["data"]["subset"]):
            assert not RecordedCell(key, planned, request.budget).outdated(stored[key]), key
            checked += 1
    assert checked


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("budget", outputs.COMMITTED)
def test_the_latex_compiles(budget, tmp_path):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}", "tables.tex"]
    process = subprocess.run(command, cwd=RESULTS / budget, capture_output=True)
    assert process.returncode == 0, process.stdout[-2000:]
