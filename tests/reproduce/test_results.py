"""From records to pages, on records whose every number is known."""

import csv
import io
import re
import shutil
import subprocess
import sys

import pytest

from ensembles.errors import UserError
from ensembles.reproduce import outputs
from ensembles.reproduce.claims import verdicts
from ensembles.reproduce.front import findings
from ensembles.reproduce.layouts import grid, tidy
from ensembles.reproduce.measured import Sheet
from ensembles.reproduce.notes import notes
from ensembles.reproduce.records import Records
from ensembles.reproduce.spec import load_budget, load_table
from tests.support import ROOT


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
    return Sheet(load_table(name), load_budget(budget), records)


def higgs(method, *arguments, **more):
    return entries(f"dataset=higgs method={method}", *arguments, **more)


def test_a_cell_shows_mean_sd_gain_and_n_beside_the_published_value(records):
    records.update(higgs("single", [0.7, 0.8, 0.9]) + higgs("sane", [0.72, 0.81]))
    rows = {row[0]: row[1:3] for row in grid(sheet("sane_table1", records)).rows}
    assert rows["Single model"] == ["80.00 ± 10.00, n=3", "78.49"]
    assert rows["SANE"] == ["76.50 ± 6.36 (+1.50), n=2", "79.22 (+0.73)"]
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


def test_a_reduced_run_that_fills_three_cells_is_one_test_and_says_what_was_reduced(records):
    for method, scores in (("single", [0.5] * 3), ("sane", [0.51, 0.52, 0.53])):
        experiment = f"backbone=resnet20 dataset=cifar10 method={method}"
        records.update(entries(experiment, scores, reductions=["train.epochs=8 (300)"]))
    cpu = sheet("sane_table2", records, "cpu")
    found = [verdict for verdict in verdicts(cpu) if verdict.difference]
    assert len(found) == 3 and all(verdict.reduced and verdict.p == verdict.difference.p for verdict in found)
    assert findings([cpu])[0] == "Could not be told from noise: SANE beats the single model (cifar10)."
    text = "\n".join(notes(cpu))
    assert all(part in text for part in ("ResNet-20 stands in", "train.epochs=8 (300)", "untuned", "ALL=1"))


def test_sampling_is_chosen_seed_by_seed_on_validation_data(records):
    normal = "backbone=tfm_bert dataset=rotten method=deep_ensemble"
    records.update(entries(normal, [0.9, 0.1], valid=[0.5, 0.7]))
    records.update(entries(f"{normal} method.sampling=bootstrap", [0.2, 0.8], valid=[0.6, 0.6]))
    assert [each.values for each in sheet("singleens_table1", records).trained] == [{0: 20, 1: 10}]


def test_the_cpu_budget_does_without_bootstrap_sampling_until_it_has_every_seed(records):
    def shown(budget):
        table = sheet("singleens_table1", records, budget)
        return [each.values for each in table.trained], "bootstrap was not tried" in "\n".join(notes(table))

    normal = "backbone=tfm_bert dataset=rotten method=deep_ensemble"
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
    assert "disagree: Random ensemble 15.00%, SANE 0.00%." in text and "averaging: SANE 0.02." in text


def test_the_summary_is_shown_only_with_the_verdicts_that_it_was_written_for(records, tmp_path):
    def front():
        outputs.write(tmp_path, ["paper"])
        return (tmp_path / "README.md").read_text(encoding="utf-8")

    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("sane", [0.75, 0.76, 0.77]))
    (tmp_path / "summary.md").write_text("A draft.\nSANE won.")
    stamp = re.search("<!--.*-->", front())[0]
    (tmp_path / "summary.md").write_bytes(f"\ufeff{stamp}\r\nSANE won.\r\n".encode())
    assert front().startswith("# Results\n\nSANE won.\n\n")
    records.update(higgs("sane", [0.65, 0.66, 0.67]))
    assert "SANE won" not in front()


def test_a_partial_rerun_neither_blanks_nor_pools(records):
    def stored():
        seeds = Records(records.folder).entries["dataset=higgs method=sane"]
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
    outputs.command(arguments)
    assert outputs.command([*arguments, "--check"]) == 0
    assert "<b>" not in (tmp_path / "paper/report.html").read_text()
    records.update(higgs("sane", [0.8]))
    with pytest.raises(UserError, match="out of date"):
        outputs.command([*arguments, "--check"])


def test_the_committed_results_are_current_and_need_no_torch(tmp_path):
    code = "import sys, ensembles.reproduce.outputs as o; o.command(['--check']); print('torch' in sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert process.stdout == "False\n", process.stderr


def test_the_committed_results_open_with_their_summary():
    summary = (ROOT / "results/summary.md").read_text(encoding="utf-8").partition("\n")[2]
    assert (ROOT / "results/README.md").read_text(encoding="utf-8").startswith(f"# Results\n\n{summary}")


def test_the_readmes_differences_are_the_committed_ones():
    pattern = r"\((results/cpu/\w+\.md)\)[^|]*\| (\S+) \| (\S+ to \S+) \| (\S+) \|"
    rows = re.findall(pattern, (ROOT / "README.md").read_text(encoding="utf-8"))
    assert rows
    for page, ours, interval, published in rows:
        assert f"| {published} | {ours} | {interval} |" in (ROOT / page).read_text(encoding="utf-8")


def test_the_readmes_table_is_the_committed_one():
    def rows(path):
        lines = (ROOT / path).read_text(encoding="utf-8").splitlines()
        split = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "±" in line and line[0] == "|")
        return {cells[0]: [re.sub(r" \(.*|, n=.*", "", cell) for cell in cells[-4:]] for cells in split}

    assert rows("README.md") == rows("results/paper/sane_table1.md") != {}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}", "tables.tex"]
    process = subprocess.run(command, cwd=ROOT / "results/paper", capture_output=True)
    assert process.returncode == 0, process.stdout[-2000:]
