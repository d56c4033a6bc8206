"""The files that explanations are written to."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensembles.report.blocks.frame import by_dataset, dataset_names, how_made, numbered, run_facts, title_of
from ensembles.report.explanation import page
from ensembles.report.explanation.study import TERMS, Explained, Explanation
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.page import Heading, Part, page_files
from ensembles.report.statistics import Difference
from ensembles.store.owned import OwnFolder

FORMAT = 1
NAME = "analysis"
NUMBERS_FILE = f"{NAME}.json"


def check_folder(out: Path, datasets: int) -> None:
    """Refuse a folder that cannot take the report, before the work on it begins."""
    figures = []
    for name in page.FIGURES:
        for number in range(1, datasets + 1):
            figures.append(f"{numbered(name, number)}.png")
    _folder(out).check([f"{NAME}.md", f"{NAME}.html", NUMBERS_FILE, *figures])


def _folder(out: Path) -> OwnFolder:
    return OwnFolder(out, NAME, "--out", lambda folder: ())  # The first release wrote no such page.


def publish(explanations: Sequence[Explanation], made: Provenance, out: Path) -> None:
    """Write the page of `ensembles analyse` into a folder, and print each data set's terms and conclusion."""
    boards = [explanation.board for explanation in explanations]
    contents = [_sections(explanation, number) for number, explanation in enumerate(explanations, 1)]
    parts = [*by_dataset(boards, contents), *how_made(made)]
    files = page_files(NAME, f"Members on {dataset_names(boards)}", parts)
    _folder(out).write(files | {NUMBERS_FILE: as_json(explanations, made)})
    for explanation in explanations:
        title = f"The {explanation.loss} on {title_of(explanation.board, boards)}"
        page.terms_grid(explanation).show(title)
        print("", *page.conclusion(explanation), sep="\n")
    page_file = out / f"{NAME}.html"
    print(f"\nReport: {page_file}")


def _sections(explanation: Explanation, number: int) -> list[Part]:
    further = []
    is_tagging = explanation.board.contenders[0].has("recall")
    if is_tagging:
        further.append("An example is a word, and its answer the likeliest tag, without decoding the sentence.")
    return [*page.sections(explanation, number), Heading("Data and training"), run_facts(explanation.board, further)]


def as_json(explanations: Sequence[Explanation], made: Provenance) -> bytes:
    datasets = []
    for explanation in explanations:
        datasets.append(
            {
                "dataset": explanation.board.facts.dataset,
                "loss": explanation.loss,
                "classes": list(explanation.classes),
                "conclusion": page.conclusion(explanation),
                "methods": [_of_method(explanation, method) for method in explanation.methods],
            }
        )
    content = {"format": FORMAT, "command": made.command, "datasets": datasets}
    text = json.dumps(_rounded(content), ensure_ascii=False, indent=1)
    return f"{text}\n".encode()


def _of_method(explanation: Explanation, method: Explained) -> dict[str, Any]:
    """Its numbers, as means over its seeds."""

    def means(view: str | int) -> dict[str, float]:
        return {metric: method.scores(view, metric).mean for metric in explanation.metrics}

    against = {}
    for reference in explanation.references:
        if method in explanation.compared_with(reference):
            tests = explanation.term_differences(method, reference)
            against[reference.name] = {term: _of_test(test) for term, test in tests.items()}
    main_metric = explanation.metrics[0]
    found = {
        "name": method.name,
        "members": method.members,
        "runs": {seed: record["run"] for seed, record in method.records.items()},
        "terms": {"bias": method.bias, "variance": method.variance} | {term: method.term(term) for term in TERMS},
        "terms_minus": against,
        "own": means("own"),
        "by_members": {size: means(size) for size in method.sizes(main_metric)},
    }
    if method.members > 1:
        found |= {"averaged": means("averaged"), "oracle": means("oracle")}
    if method in explanation.gate_gains[main_metric]:
        gains = {metric: _of_test(tests[method]) for metric, tests in explanation.gate_gains.items()}
        found["own_minus_averaged"] = gains
    if method.routing:
        found["weight_sd"] = method.scores("own", "weight_sd").mean
        found["weights_by_class"] = {seed: weights.tolist() for seed, weights in method.routing.items()}
    return found


def _of_test(test: Difference) -> dict[str, Any]:
    low, high = test.interval or (None, None)
    return {"mean": test.mean, "low": low, "high": high, "n": test.n, "p": test.p, "rows_only": test.rows_only}


def _rounded(value: Any) -> Any:
    """Floats with eight significant digits, and None for NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        return None if np.isnan(value) else float(f"{value:.8g}")
    return value
