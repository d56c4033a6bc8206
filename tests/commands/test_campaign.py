"""A long `reproduce`: its order, its shards, and what a stop leaves."""

import shlex
import shutil
import time

import pytest

from ensembles.commands import reproduce, tables
from ensembles.experiments.records import Records
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.request import Request, Shard
from ensembles.experiments.tables.schedule import Backlog, Slot
from ensembles.methods.logistic import Logistic

TABLE = """title: T
run: dataset=checkerboard
columns: [{name: NLL, metric: nll}]
blocks: [{rows: [{name: B, run: method=logistic}, {name: C, run: method=logistic method.C=0.001}]}]
claims: [{text: B wins, row: B, than: [C]}]
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ensembles.experiments.estimate._time", lambda *_: 0.001)
    (tmp_path / "mine/tables").mkdir(parents=True)
    (tmp_path / "mine/tables/t.yaml").write_text(TABLE)
    return lambda words: reproduce.command(["--config-dir", "mine", *words.split()])


def cpu_runs(**flags):
    request = Request(load_budget("cpu"), [load_table(name) for name in table_names()], **flags)
    slots = [Slot(key, seed) for key, wanted in request.wanted.items() for seed in wanted.seeds]
    return Backlog(request, frozenset(slots))


def test_the_headline_has_the_fixed_rows_and_seeds_and_goes_seed_by_seed():
    backlog = cpu_runs()
    name, slots = backlog.stages()[0]
    assert name == "headline" and set(slots) == cpu_runs(headline=True).pending
    assert [slot.seed for slot in slots] == sorted(slot.seed for slot in slots)
    rows = {}
    for slot in slots:
        cell = backlog.request.wanted[slot.key].example
        methods = rows.setdefault((cell.dataset, cell.settings.get("backbone")), {})
        methods.setdefault(cell.settings["method"], set()).add(slot.seed)
    sane = {"single", "deep_ensemble", "sane", "wide_single", "stacking"}
    small = {"single", "single_ens", "deep_ensemble"}
    expected = {
        ("cifar10", "resnet6"): (sane, 5),
        ("cifar100", "resnet6"): (sane, 5),
        ("higgs", None): (sane, 10),
        ("conll2003", "tfm_elmo"): (small | {"one_kth_ensemble"}, 5),
        ("conll2000", "tfm_elmo"): (small | {"one_kth_ensemble"}, 5),
        ("imdb", "tfm_glove"): (small | {"one_kth_ensemble"}, 5),
        ("rotten", "tfm_bert"): (small | {"one_kth_ensemble"}, 10),
        ("conll2003", "tfm_glove"): (small, 5),
        ("rotten", "tfm"): (small, 5),
    }
    assert rows == {key: {name: set(range(n)) for name in methods} for key, (methods, n) in expected.items()}


def test_shards_divide_the_runs_evenly_and_keep_a_seeds_runs_on_one_network_together():
    whole, shards = cpu_runs(), [cpu_runs(shard=Shard(number, 3)) for number in (1, 2, 3)]
    assert sorted(slot for shard in shards for slot in shard.pending) == sorted(whole.pending)
    costs = [shard.cost(sorted(shard.pending)) for shard in shards]
    assert max(costs) < 1.1 * min(costs)
    for shard in shards:
        for key, seed in shard.pending:
            if key.endswith("method=deep_ensemble") and "K=" not in key and "mixed" not in key:
                assert (key.replace("deep_ensemble", "single"), seed) in shard.pending


def test_two_shards_merged_give_the_same_verdicts_as_one_whole_run(run, tmp_path):
    for words in ("--results whole runs_dir=a", "--results one --shard 1/2", "--results two --shard 2/2"):
        assert run(words) == 0
    assert (tmp_path / "one/claims.csv").read_bytes() != (tmp_path / "whole/claims.csv").read_bytes()
    assert tables.command(["--config-dir", "mine", "--results", "one", "--add", "two"]) == 0
    for name in ("claims.csv", "paper/t.tex"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    (seeds, _) = Records(tmp_path / "one/paper/records").stored.values()
    assert [len(record["parts"]["test"]["nll"]) for record in seeds.values()] == [20, 20, 20]


def test_each_record_is_stored_at_once_and_a_stop_says_how_to_go_on(run, tmp_path, monkeypatch, capsys):
    fit, stored = Logistic.fit, []

    def fit_until_the_fourth(*given):
        stored.append(sum(map(len, Records(tmp_path / "mine/results/paper/records").stored.values())))
        if len(stored) == 4:
            raise KeyboardInterrupt
        return fit(*given)

    monkeypatch.setattr(Logistic, "fit", fit_until_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        run("--missing")
    said = capsys.readouterr().err
    assert stored == [0, 1, 2, 3] and "Campaign: 3 of 6 runs done" in said and "Left to train: 3 runs" in said

    shutil.rmtree(tmp_path / "runs")  # As in a fresh clone.
    assert reproduce.command(shlex.split(said.splitlines()[-1])[2:]) == 0
    assert stored[4:] == [3, 4, 5] and "Left to train" not in capsys.readouterr().err


def test_a_time_limit_that_has_passed_trains_nothing_and_is_no_failure(run, capsys):
    assert run("--time-limit 0.001s") == 0
    said = capsys.readouterr().err
    assert "Training" not in said and "The time is up." in said and "Left to train: 6 runs" in said


def test_the_plan_of_a_whole_budget_reads_no_data_and_gives_gpu_hours(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ensembles.commands.reproduce.Filling", lambda *_: pytest.fail("a full plan"))
    (tmp_path / "data/higgs").mkdir(parents=True)
    (tmp_path / "data/higgs/HIGGS.csv.gz").write_bytes(b"a few rows")
    assert reproduce.command(["--budget", "paper", "--dry-run", "data_dir=data"]) == 0
    said = capsys.readouterr().out
    assert "GPU hours, estimated" in said and "A subset, and not the whole data set, is here of: higgs." in said


def test_the_time_limit_stops_a_search_between_its_trials(run, tmp_path, monkeypatch, capsys):
    fit, clock, trials = Logistic.fit, time.time, []

    def fit_for_an_hour(*given):
        trials.append(given)
        return fit(*given)

    monkeypatch.setattr(Logistic, "fit", fit_for_an_hour)
    monkeypatch.setattr(time, "time", lambda: clock() + 3600 * len(trials))
    (tmp_path / "mine/tables/t.yaml").write_text(TABLE.replace("logistic method.C=0.001", "single"))
    assert run("--tune 9 --time-limit 90m --only method=logistic") == 0
    assert len(trials) == 2 and "Left to train: 3 runs" in capsys.readouterr().err
