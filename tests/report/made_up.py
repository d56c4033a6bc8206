"""Records whose every number is known, for the tests of the tables."""

from ensembles.experiments.tables.loading import load_budget, load_table
from ensembles.report.tables.measured import FilledTable

BEST_READING = "loss=full_step loss.softmaxes=1 method=sane method.mix=logits"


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


def sheet(name, records, budget="paper"):
    return FilledTable(load_table(name), load_budget(budget), records)


def _method(name):
    return BEST_READING if name == "best" else f"method={name}"


def higgs(method, *arguments, **more):
    return entries(f"dataset=higgs {_method(method)}", *arguments, **more)


def cifar(records, **methods):
    """SANE's Table 2 at the cpu budget, with these methods' scores on CIFAR-10."""
    for method, scores in methods.items():
        experiment = f"backbone=resnet6 dataset=cifar10 {_method(method)}"
        records.update(entries(experiment, scores, reductions=["train.epochs=30 (300)"]))
    return sheet("sane_table2", records, "cpu")
