"""`ensembles runs`: list, show and delete the stored runs."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from rich import filesize

from ensembles.config.overrides import as_typed, key_of, values_of
from ensembles.core.console import say
from ensembles.core.errors import UserError
from ensembles.core.metric_table import written
from ensembles.core.nested import dotted
from ensembles.experiments.inventory import StoredRun, chosen, inspected, named_run, stored_runs
from ensembles.report.grid import Grid
from ensembles.report.tables.lists import counted
from ensembles.store.runs import RunRecord, caveats

METRICS = ("accuracy", "auc", "f1", "rmse", "r2", "nll")
USAGE = """ensembles runs [FILTER...] [--json]
       ensembles runs show RUN [--json]
       ensembles runs delete FILTER... [--yes]"""
FILTERS = "an override such as method=sane,single or state=failed; a run's id or folder; or runs_dir=DIR"


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles runs", USAGE, "List, show or delete the stored runs.")
    parser.add_argument("filters", nargs="*", metavar="FILTER", help=FILTERS)
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument("--yes", "-y", action="store_true", help="delete without asking")
    options = parser.parse_intermixed_args(arguments)
    runs_dir, words = take_runs_dir(options.filters)
    match words:
        case ["show", name]:
            path = Path(name).expanduser()
            is_folder = (path / "record.json").exists() or (path / "partial").exists()
            if is_folder:
                run = inspected(path)
            else:
                run = named_run(stored_runs(runs_dir), name)
            _show(run, options.json)
        case ["show", *_]:
            raise UserError("`ensembles runs show` takes one run: its id, or its folder.")
        case ["delete"]:
            raise UserError(
                "Say which runs to delete, as in: ensembles runs delete state=failed. 'seed=*' matches all."
            )
        case ["delete", *filters]:
            runs = chosen(stored_runs(runs_dir), filters)
            return _delete(runs, confirmed=options.yes)
        case filters:
            runs = chosen(stored_runs(runs_dir), filters)
            if options.json:
                summaries = [_summary(run) for run in runs]
                print(json.dumps(summaries, indent=1))
            elif runs:
                _list(runs, f"Runs in {runs_dir}, with their test scores")
            elif filters:
                say(f"No run in {runs_dir} matches.")
            else:
                say(f"There is no run in {runs_dir}.")
    return 0


def take_runs_dir(arguments: Sequence[str]) -> tuple[Path, list[str]]:
    """Split the arguments into the folder that `runs_dir=` names and the others."""
    typed = as_typed(arguments)
    named = [word for word in typed if "=" in word and key_of(word) == "runs_dir"]
    if not named:
        return Path("runs"), list(typed)
    value = values_of(named[-1])[0]  # As with any override, the last one counts.
    folder = Path(str(value)).expanduser()
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    return folder, [word for word in typed if word not in named]


def _summary(run: StoredRun) -> dict[str, Any]:
    return {
        "id": run.id,
        "folder": str(run.folder.path),
        "state": run.state,
        **{key: run.settings.get(key) for key in ("dataset", "method", "backbone", "K", "seed", "budget", "refit")},
        "file": run.settings.get("dataset.path"),
        "marks": caveats(run.record) if run.record else [],
        "metrics": run.record["metrics"] if run.record else None,
        "bytes": run.size(),
        "problem": run.problem,
    }


def _list(runs: Sequence[StoredRun], title: str) -> None:
    summaries = [_summary(run) for run in runs]
    scores = [_test_scores(summary) for summary in summaries]
    recorded: set[str] = set()
    for test in scores:
        recorded.update(test)
    metrics = [name for name in METRICS if name in recorded]
    rows = []
    for summary, test in zip(summaries, scores, strict=True):
        numbers = [_score(test, name) for name in metrics]
        rows.append([*_labels(summary), *numbers, filesize.decimal(summary["bytes"])])
    runs_by_state = Counter(run.state for run in runs)
    states = ", ".join(f"{count:,} {state}" for state, count in runs_by_state.items())
    header = ["id", "data", "method", "backbone", "K", "seed", "budget", "state", *metrics, "size"]
    size = filesize.decimal(sum(summary["bytes"] for summary in summaries))
    Grid(header, rows, legend=f"\n{states}; {size}.").show(title)


def _test_scores(summary: dict[str, Any]) -> dict[str, float]:
    if not summary["metrics"]:
        return {}
    return summary["metrics"]["test"]


def _labels(summary: dict[str, Any]) -> list[str]:
    """The cells of a run's row that come before its scores."""
    file_name = PureWindowsPath(summary["file"] or "").name  # It takes either kind of slash.
    data = file_name or summary["dataset"]
    marks = summary["marks"]
    if summary["refit"]:
        marks = ["refit", *marks]
    method = summary["method"]
    if marks:
        method = f"{method} ({', '.join(marks)})"
    labels = [summary["id"], data, method]
    labels += [summary[key] for key in ("backbone", "K", "seed", "budget", "state")]
    return ["" if label is None else str(label) for label in labels]


def _score(scores: Mapping[str, float], metric: str) -> str:
    if metric not in scores:
        return ""
    return written(scores[metric], metric)


def _show(run: StoredRun, as_json: bool) -> None:
    if as_json:
        everything = _summary(run) | {"settings": run.settings, "record": run.record}
        print(json.dumps(everything, indent=1))
        return
    print(f"{run.folder.path}: {run.state}, {filesize.decimal(run.size())}")
    if run.problem:
        print(run.problem)
    if run.record:
        _show_record(run.record)
    rows = [[key, _text(value)] for key, value in run.settings.items()]
    Grid(["setting", "value"], rows).show("The settings it uses")


def _show_record(record: RunRecord) -> None:
    valid = record["metrics"]["valid"]
    test = record["metrics"]["test"]
    rows = [[name, _score(valid, name), _score(test, name)] for name in valid | test]
    title = ", ".join(["Scores", *caveats(record)])
    Grid(["metric", "valid", "test"], rows).show(title)

    cost = {key: value for key, value in record["cost"].items() if key != "stages"}
    facts = {"sizes": record["data"]["sizes"], "params": record["params"], "cost": cost, **record["environment"]}
    rows = [["note", note] for note in record["data"].get("notes", ())]
    rows += [[key, _text(value)] for key, value in dotted(facts).items()]
    Grid(["fact", "value"], rows).show("The run")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _delete(runs: Sequence[StoredRun], confirmed: bool) -> int:
    idle = [run for run in runs if run.state != "running"]
    if idle:
        _list(idle, "To delete")
        sys.stdout.flush()
        if not confirmed and not _user_agrees():
            say("Nothing was deleted. --yes deletes without asking.")
            return 1
    deleted = set()
    for run in idle:
        if run.delete():  # It is false if a job has taken the run up meanwhile.
            deleted.add(run.name)
    for run in runs:
        if run.name not in deleted:
            say(f"{run.name} is running, and is left alone.")
        elif run.folder.path.exists():
            say(f"{run.folder.path} stays, with the files in it that are not the run's.")
    if runs:
        say(f"Deleted {counted(len(deleted), 'run')}.")
    else:
        say("No run matches.")
    return 0


def _user_agrees() -> bool:
    try:
        answer = input("Delete them for good? [y/N] ")
    except EOFError:  # Nobody is there to ask.
        return False
    return answer.strip().lower() in ("y", "yes")
