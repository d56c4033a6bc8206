"""What a reader must know beside a table: three notes at most, and the details that a page folds away."""

import statistics
from collections.abc import Callable, Iterator

from ensembles.config.overrides import key_of, words
from ensembles.report.tables.layouts import usual_seeds
from ensembles.report.tables.lists import counted, grouped, joined, unique
from ensembles.report.tables.measured import CONSTANT_WEIGHT, FLAT_GATE, FilledTable, Measured
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.not_run import command_for
from ensembles.report.tables.texts import FLAT_MARK


def notes(merged: MergedTable) -> list[str]:
    """One note on our numbers, one on the marks, and the table's own."""
    candidates = [_on_our_numbers(merged), _on_the_marks(merged), merged.table.note]
    return [note for note in candidates if note]


def _on_our_numbers(merged: MergedTable) -> str:
    trained = [measured for _, measured in merged.cells if measured.records]
    warnings = unique(warning for measured in trained for warning in measured.warnings)
    sentences = [f"Warning: {warning.rstrip('.')}." for warning in warnings]
    if not merged.plan.budget.keep_runs:  # That is the smoke budget, whose scores mean nothing.
        sentences.append(merged.plan.budget.about)
    seeds = usual_seeds(merged)
    if merged.table.has_scores and seeds:
        sentences.append(_on_seeds(trained, seeds))
    reduced = [measured for measured in trained if measured.reduced]
    if reduced:
        sentences.append(_on_reduced(reduced))
    return " ".join(sentences)


def _on_seeds(trained: list[Measured], usual: int) -> str:
    if usual > 1:
        sentence = f"Ours: mean ± sd over {counted(usual, 'seed')}"
    else:
        sentence = "Ours: one seed"
    if any(len(measured.values) != usual for measured in trained):
        sentence += ", or over n where it is given"
    return sentence + "."


def _on_reduced(reduced: list[Measured]) -> str:
    sentence = "Reduced means a smaller network or recipe than the published one"
    training_examples: dict[str, int] = {}
    for measured in reduced:
        if measured.data["subset"]:
            training_examples.setdefault(measured.cell.dataset_title, measured.data["sizes"]["train"])
    if training_examples:
        subsets = [f"{dataset} ({count:,} training examples)" for dataset, count in training_examples.items()]
        sentence += f", or a subset of the data, as of {joined(subsets)}"
    return sentence + "."


def _on_the_marks(merged: MergedTable) -> str:
    sentences = [f"{mark} is {meaning}." for mark, meaning in merged.table.marks.items()]
    if merged.table.has_scores and any(measured.flat_gates for _, measured in merged.cells):
        sentences.append(f"{FLAT_MARK} On some or all seeds, the gate weighted all examples nearly alike.")
    return " ".join(sentences)


def details(filled: FilledTable) -> list[str]:
    """The data, reductions, tuning and hardware of a table at one budget, and why cells are empty."""
    table = filled.table
    found = [_budget(filled)]
    if table.details:
        found.append(table.details)
    if table.has_scores and filled.trained:
        found.append(
            "Weights are the trainable ones, a gate's included, or the leaves of trees. Training is the median wall "
            "time of one run, with the members that it took from another run, and without tuning or frozen features."
        )
    if table.has_scores and any(measured.flat_gates for measured in filled.trained):
        found.append(f"A gate is flat if the sd of a member's weight over the examples is under {FLAT_GATE}.")
    if not filled.budget.config_dir:
        found += _sanes_variant(filled)
    found += unique(note for measured in filled.trained for note in measured.cell.notes)
    if table.kind == "settings":
        return found

    by_problem = grouped(filled.trained, lambda measured: measured.cell.problem)
    for cells in by_problem.values():
        dataset = cells[0].cell.dataset_title
        found += unique(_data(dataset, measured) for measured in cells)
        found += _by_network(filled, dataset, cells)
    if table.kind == "sizes":
        found += [f"{name} is a subset." for name, sizes in filled.records.sizes.items() if sizes["subset"]]
    if any(measured.cell.row.params for measured in filled.trained):
        found.append(
            "A frozen encoder counts once here, and for each member in the paper. Word vectors count for each."
        )
        found += _steps(filled)
    found += _hardware(filled)
    found += _unmeasured(filled)
    return found


def _by_network(filled: FilledTable, dataset: str, cells: list[Measured]) -> Iterator[str]:
    """How one data set's cells were trained. Rows of one name recur for each network, so these stay apart."""
    by_network = grouped(cells, lambda measured: measured.cell.network)
    for network, of_network in by_network.items():
        scope = dataset
        if network and len(by_network) > 1:
            scope += f" with {network}"
        yield from _tuning(scope, of_network)
        yield from _reductions(scope, of_network)
        yield from _alternatives(filled, scope, of_network)
        if filled.table.kind == "scores":
            yield from _members(scope, of_network)


def _budget(filled: FilledTable) -> str:
    budget = filled.budget
    if filled.table.added and budget.keep_runs:  # A table that no paper has is no reduction of one.
        return f"Budget {budget.name}."
    return f"Budget {budget.name}. {budget.about}"


def _sanes_variant(filled: FilledTable) -> list[str]:
    """What our variant of SANE is, if the table has it."""
    for measured in filled.cells:
        row = measured.cell.row
        if row.reading_of and measured.cell.settings["method"] == "sane":
            # The number of members is the table's, and was no part of the choice.
            variant = " ".join(override for override in words(row.run) if key_of(override) != "K")
            return [
                f"SANE's best reading is {variant}. It had the highest validation accuracy on the CIFAR-100 subset, "
                "on a seed that no table reports (sane_reading_choice at the cpu budget)."
            ]
    return []


def _data(dataset: str, measured: Measured) -> str:
    data = measured.data
    if data["subset"]:
        dataset += ", a subset"
    sizes = " / ".join(f"{size:,}" for size in data["sizes"].values())
    test = "Each seed redraws the split." if data["redrawn"] else "The test set is fixed."
    return f"{dataset}: {sizes} examples to train / validate / test. {test}"


def _by_methods(dataset: str, cells: list[Measured], facts_of: Callable[[Measured], list[str]]) -> dict[str, list[str]]:
    """Facts about one data set's cells, by their scope. That is "IMDB" for all methods, or "IMDB (sane, single)"."""
    methods_by_fact: dict[str, list[str]] = {}
    for measured in cells:
        for fact in facts_of(measured):
            methods_by_fact.setdefault(fact, []).append(measured.cell.settings["method"])

    all_methods = {measured.cell.settings["method"] for measured in cells}
    facts_by_scope: dict[str, list[str]] = {}
    for fact, methods in methods_by_fact.items():
        scope = dataset
        if set(methods) != all_methods:
            scope += f" ({', '.join(unique(methods))})"
        facts_by_scope.setdefault(scope, []).append(fact)
    return facts_by_scope


def _tuning(dataset: str, cells: list[Measured]) -> Iterator[str]:
    for scope, facts in _by_methods(dataset, cells, _search_and_pretraining).items():
        yield f"{scope}: {'; '.join(facts)}."


def _search_and_pretraining(measured: Measured) -> list[str]:
    pretrained = [f"pretrained weights {weights}" for weights in measured.first["pretrained"]]
    return [_search(measured), *pretrained]


def _search(measured: Measured) -> str:
    tuning = measured.first["tuning"]
    if not tuning:
        return "no search for settings in these runs"
    if tuning.get("gate_trials"):
        stages = f"for the base model and then {tuning['gate_trials']} for the gate"
    else:
        stages = "per method"
    where = "inside each split" if measured.data["redrawn"] else "on the first seed"
    return f"{tuning['trials']} tuning trials {stages} {where}, chosen by validation {tuning['metric']}"


def _reductions(dataset: str, cells: list[Measured]) -> Iterator[str]:
    by_scope = _by_methods(dataset, cells, lambda measured: measured.first["reductions"])
    for scope, reductions in by_scope.items():
        yield f"Reduced on {scope}, with the paper budget's value in brackets: {', '.join(reductions)}."


def _alternatives(filled: FilledTable, dataset: str, cells: list[Measured]) -> Iterator[str]:
    """Say which rows' optional alternatives were not trained."""
    untried_by_row = {}
    for measured in cells:
        if measured.experiments != measured.cell.experiments:
            untried_by_row[measured.cell.row.name] = measured.cell.row.alternative
    for alternative in unique(untried_by_row.values()):
        rows = [row for row, untried in untried_by_row.items() if untried == alternative]
        command = command_for(filled, cells, everything=True)
        yield f"Reduced on {dataset} ({', '.join(rows)}): {alternative} was not tried. To try it: {command}"


def _members(dataset: str, cells: list[Measured]) -> Iterator[str]:
    """Say whether an ensemble's members differ, and whether its gate tells them apart, at a curve's last point."""
    last_of_row = {}
    for measured in cells:
        if measured.cell.view == "test" and not measured.cell.row.id:
            last_of_row[measured.cell.row.name] = measured

    disagreements = []
    spreads = []
    for name, measured in last_of_row.items():
        if "=" in measured.cell.heading:  # It is a point of a curve, such as K=9.
            name += f" at {measured.cell.heading}"
        disagreement = _mean_test_score(measured, "disagreement")
        if disagreement is not None:
            disagreements.append(f"{name} {disagreement:.2%}")
        weight_sd = _mean_test_score(measured, "weight_sd")
        if weight_sd is not None and weight_sd >= CONSTANT_WEIGHT:
            spreads.append(f"{name} {weight_sd:.2g}")

    if disagreements:
        what = "the share of test predictions on which two members disagree"
        yield f"{dataset}: {what}: {'; '.join(disagreements)}."
    if spreads:
        what = "the sd of a member's weight over the test examples, which is 0 for plain averaging"
        yield f"{dataset}: {what}: {'; '.join(spreads)}."


def _mean_test_score(measured: Measured, metric: str) -> float | None:
    """The mean over the seeds, as a fraction. It is None unless all have the metric, which a single model lacks."""
    scores_by_seed = [record["scores"]["test"] for record in measured.records.values()]
    if any(metric not in scores for scores in scores_by_seed):
        return None
    return statistics.fmean(scores[metric] for scores in scores_by_seed)


def _steps(filled: FilledTable) -> Iterator[str]:
    """Say how much longer SingleEns trained than the single model."""
    for measured in filled.trained:
        single = filled.baseline(measured.cell)
        if measured.cell.settings["method"] == "single_ens" and single and single.records:
            ratio = _mean_best_step(measured) / _mean_best_step(single)
            yield (
                f"{', '.join(measured.cell.names)}: SingleEns took {ratio:.2f} times the single model's steps "
                "to its best validation score. The paper reports 1.0 to 1.5."
            )


def _mean_best_step(measured: Measured) -> float:
    return statistics.fmean(record["best_step"] for record in measured.records.values())


def _hardware(filled: FilledTable) -> list[str]:
    machines = set()
    for measured in filled.trained:
        machines |= {record["machine"] for record in measured.records.values()}
    if not machines:
        return []
    text = f"Trained on {'; '.join(sorted(machines))}."
    if len(machines) > 1:
        text += " Times from different machines, or from a busy one, cannot be compared."
    return [text]


def _unmeasured(filled: FilledTable) -> Iterator[str]:
    for reason, cells in filled.reasons.items():
        command = command_for(filled, cells)
        yield f"Not run: {counted(len(cells), 'cell')}, of which each {reason}. To fill them: {command}"
