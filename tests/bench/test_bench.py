import json

from bench import command
from bench.harness import Sample, Timing, alternate

from ensembles.core.errors import MissingData


def test_contestants_take_turns_and_medians_are_reported():
    times = iter([9, 1, 2, 5, 3, 4])
    assert alternate(lambda: Sample(next(times), 0.5), lambda: Sample(next(times)), 3) == (Sample(3, 0.5), Sample(4))


def test_rows_are_judged_and_written_and_missing_data_skips_a_case(tmp_path, monkeypatch, capsys):
    def lacking(device):
        raise MissingData("no such file")

    rows = [Timing("work", "theirs", "ours", (Sample(6), Sample(2)), bound, 2) for bound in ("at least", "at most")]
    monkeypatch.setattr(command, "CASES", {"lacking": lacking, "known": lambda device: rows})
    assert command.command(["--json", str(tmp_path / "rows.json")]) == 0
    stored = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [(row["ratio"], row["met"]) for row in stored] == [(3, True), (3, False)]
    assert "Skipping lacking: no such file" in capsys.readouterr().err
