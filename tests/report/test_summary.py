from ensembles.experiments.scores import Finished
from ensembles.report.summary import summarise


def result(group, seed, accuracy, method="sane", marks=(), **overrides):
    record = {
        **{"id": f"{group}{seed}", "group": group, "marks": list(marks), "pretrained": [], "params": {}},
        "config": {"K": 3, "seed": seed, "method": {"name": method}, "dataset": {"stand_in": False}},
        "data": {"subset": False, "sizes": {}, "fingerprint": ""},
        "metrics": {"test": {"accuracy": accuracy}, "valid": {}},
        "cost": {"seconds": 1, "stages": []},
        "environment": {"hardware": "", "threads": 1, "device": "cpu", "precision": "float32", "commit": None},
    }
    return Finished(None, record, {"seed": str(seed), "method": method, "dataset": "digits", **overrides})


def test_mean_sample_sd_and_n():
    summary = summarise([result("a", seed, accuracy) for seed, accuracy in enumerate((0.7, 0.8, 0.9))])
    assert summary.header == ["method", "K", "n", "accuracy"]
    assert summary.rows == [["sane", "3", "3", "0.8000 ± 0.1000"]]


def test_other_settings_are_not_pooled_and_a_run_asked_for_twice_counts_once():
    summary = summarise(
        [
            *(result(group, 0, 0.5, s_c=s_c) for group, s_c in (("a", "1"), ("b", "3"))),
            *(result("c", 0, 0.25, "deep_ensemble", s_c=s_c) for s_c in "13"),
        ]
    )
    assert summary.rows == [
        ["sane", "3", "1", "1", "0.5000"],
        ["sane", "3", "3", "1", "0.5000"],
        ["deep_ensemble", "3", "", "1", "0.2500"],
    ]


def test_marks_are_shown_and_users_text_stays_text(capsys):
    summarise([result("a", 0, 1.0, marks=["oracle"], note="[red]x"), result("b", 0, 1.0)]).show("Title")
    output = capsys.readouterr().out
    assert "sane (oracle)" in output and "[red]x" in output
