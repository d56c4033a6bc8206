"""The files that an evaluation is written to."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ensembles.report.blocks.frame import dataset_names
from ensembles.report.evaluation.conclusion import conclusion
from ensembles.report.evaluation.page import overview, page, titles
from ensembles.report.evaluation.questions import judged
from ensembles.report.evaluation.study import Quantity, Study
from ensembles.report.grid import csv_text
from ensembles.report.leaderboard.board import verdict
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.page import page_files
from ensembles.store import released
from ensembles.store.owned import OwnFolder

FORMAT = 1
COLUMNS = ("run", "method", "seed", "data", "severity", "metric", "value")
TEXTS = ("evaluation.csv", "evaluation.json", "evaluation.md", "evaluation.html")
_FIGURE_NAME = r"(shift|shifts|strangers\d*|risk|reliability)"  # such as risk, or strangers2 for a second source
_DATASET_NUMBER = r"(-\d+)?"  # such as -2, for the second data set
FIGURES = re.compile(rf"evaluation-{_FIGURE_NAME}{_DATASET_NUMBER}\.png")


def check_folder(out: Path) -> None:
    """Refuse a folder that cannot take the report now, and not once the work is done."""
    figures = [path.name for path in out.glob("*.png") if FIGURES.fullmatch(path.name)]
    _folder(out).check([*TEXTS, *figures])


def _folder(out: Path) -> OwnFolder:
    return OwnFolder(out, "evaluation", "--out", released.evaluation_files)


def publish(studies: Sequence[Study], names: Mapping[str, str], made: Provenance, out: Path) -> None:
    """Write the report into a folder, and print each study's overview and conclusion. `names` are the runs', by id."""
    title = f"Evaluation on {dataset_names([study.board for study in studies])}"
    files = page_files("evaluation", title, page(studies, made))
    rows: list[Sequence[object]] = [COLUMNS, *_rows(studies, names)]
    files["evaluation.csv"] = csv_text(rows).encode()
    files["evaluation.json"] = _json(studies, names, made).encode()
    _folder(out).write(files)
    for study, name in zip(studies, titles(studies), strict=True):
        overview(study).show(f"Scores on {name}, mean ± sd over n seeds")
        print("", *conclusion(study), sep="\n")
    print(f"\nReport: {out / 'evaluation.html'}")


def _measurements(study: Study, names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Each run's scores on each set of examples."""
    for contender in study.contenders:
        for seed, run in study.runs(contender).items():
            run_id = contender.scores.records[seed]["run"]
            who = {"run": names[run_id], "method": contender.name, "seed": seed}
            for condition, found in run.items():
                yield who | condition._asdict() | {"size": found.size, "metrics": _rounded(found.metrics)}


def _rows(studies: Sequence[Study], names: Mapping[str, str]) -> Iterator[Sequence[object]]:
    for study in studies:
        for measurement in _measurements(study, names):
            for metric, value in measurement["metrics"].items():
                row = measurement | {"metric": metric, "value": value}
                yield [row[column] for column in COLUMNS]


def _rounded(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: float(f"{value:.10g}") for name, value in scores.items()}


def _json(studies: Sequence[Study], names: Mapping[str, str], made: Provenance) -> str:
    """The facts of each data set, and then a line for each verdict and for each run's scores on one set of examples."""
    lists: dict[str, list[dict[str, Any]]] = {"datasets": [], "verdicts": [], "scores": []}
    for study, title in zip(studies, titles(studies), strict=True):
        facts = {
            "dataset": title,
            "sizes": study.board.facts.sizes,
            "seeds": sorted(study.board.seeds),
            "shifts": study.shifts,
            "sources": {condition.data: name for condition, name in study.sources.items()},
            "conclusion": conclusion(study),
        }
        lists["datasets"].append(facts)
        lists["verdicts"] += [{"dataset": title} | row for row in _verdicts(study)]
        lists["scores"] += [{"dataset": title} | row for row in _measurements(study, names)]
    head = {"format": FORMAT, "command": made.command, "left_out": made.left_out}
    entries = [f'"{key}": {_line(value)}' for key, value in head.items()]
    for key, rows in lists.items():
        body = ",\n".join(map(_line, rows))
        entries.append(f'"{key}": [\n{body}\n]')
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _verdicts(study: Study) -> Iterator[dict[str, Any]]:
    for data, quantities in judged(study).items():
        for quantity in quantities:
            where = quantity.title if data == "each shift" else data
            yield from _verdicts_on(study, quantity, where)


def _verdicts_on(study: Study, quantity: Quantity, where: str) -> Iterator[dict[str, Any]]:
    metric = f"{quantity.metric}_change" if quantity.less_clean else quantity.metric
    for reference in study.references:
        tests = study.family(quantity).against(reference)
        for rival, test in tests.items():
            low, high = test.interval or (None, None)
            yield {
                "data": where,
                "metric": metric,
                "method": rival.name,
                "against": reference.name,
                "difference": test.mean,
                "low": low,
                "high": high,
                "n": test.n,
                "p": test.p,
                "seeds_only": test.seeds_only,
                "trimmed": test.trimmed,
                "verdict": verdict(test, study.metric_of(quantity)),
            }
