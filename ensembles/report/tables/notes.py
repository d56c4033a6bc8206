"""What a reader must know beside a table: three notes at most, and the details that a page folds away."""

import statistics
from collections.abc import Iterator

from ensembles.report.tables.layouts import usual_seeds
from ensembles.report.tables.lists import counted, grouped, joined
from ensembles.report.tables.measured import FLAT_GATE, FilledTable, Measured
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.not_run import command_for
from ensembles.report.tables.texts import FLAT_MARK


def notes(merged: MergedTable) -> list[str]:
    """One note on our numbers, one on the marks, and the table's own."""
    return [note for note in (_on_our_numbers(merged), _on_the_marks(merged), merged.table.note) if note]


def _on_our_numbers(merged: MergedTable) -> str:
    trained = [measured for _, measured in merged.cells if measured.records]
    warnings = dict.fromkeys(warning for measured in trained for warning in measured.warnings)
    sentences = [f"Warning: {warning.rstrip('.')}." for warning in warnings]
    if not merged.plan.budget.keep_runs:
        sentences.append(merged.plan.budget.about)
    seeds = usual_seeds(merged)
    if merged.table.has_scores and seeds:
        sentence = f"Ours: mean ± sd over {counted(seeds, 'seed')}" if seeds > 1 else "Ours: one seed"
        if any(len(measured.values) != seeds for measured in trained):
            sentence += ", or over n where it is given"
        sentences.append(sentence + ".")
    reduced = [measured for measured in trained if measured.reduced]
    if reduced:
        sentence = "Reduced means a smaller network or recipe than the published one"
        subsets = grouped(
            (measured for measured in reduced if measured.data["subset"]), lambda one: one.cell.dataset_title
        )
        sizes = [f"{name} ({some[0].data['sizes']['train']:,} training examples)" for name, some in subsets.items()]
        if sizes:
            sentence += f", or a subset of the data, as of {joined(sizes)}"
        sentences.append(sentence + ".")
    return " ".join(sentences)


def _on_the_marks(merged: MergedTable) -> str:
    sentences = [f"{mark} is {meaning}." for mark, meaning in merged.table.marks.items()]
    if merged.table.has_scores and any(measured.flat_gates for _, measured in merged.cells):
        sentences.append(f"{FLAT_MARK} On some or all seeds, the gate weighted all examples nearly alike.")
    return " ".join(sentences)


def details(filled: FilledTable) -> list[str]:
    """The data, reductions, tuning and hardware of a table at one budget, and why cells are empty."""
    table = filled.table
    found = [f"Budget {filled.budget.name}. {filled.budget.about}"]
    if table.details:
        found.append(table.details)
    if table.has_scores and filled.trained:
        found.append(
            "Weights are the trainable ones, a gate's included, or the leaves of trees. Training is the median wall "
            "time of one run, with the members that it took from another run, and without tuning or frozen features."
        )
    if any(each.flat_gates for each in filled.trained) and table.has_scores:
        found.append(f"A gate is flat if the sd of a member's weight over the examples is under {FLAT_GATE}.")
    readings = (
        each.cell for each in filled.cells if each.cell.row.reading_of and each.cell.settings["method"] == "sane"
    )
    if not filled.budget.config_dir and (best := next(readings, None)):
        found.append(
            f"SANE's best reading is {best.row.run}. It had the highest validation accuracy on the CIFAR-100 subset, "
            "on a seed that no table reports (sane_reading_choice at the cpu budget)."
        )
    found += dict.fromkeys(note for each in filled.trained for note in each.cell.notes)
    if table.kind == "settings":
        return found
    for some in grouped(filled.trained, lambda measured: measured.cell.problem).values():
        name = some[0].cell.dataset_title
        found += dict.fromkeys(_data(name, each) for each in some)
        found += [*_tuning(name, some), *_reductions(name, some), *_alternatives(filled, name, some)]
        found += _members(name, some) if table.kind == "scores" else ()
    if table.kind == "sizes":
        found += [f"{name} is a subset." for name, sizes in filled.records.sizes.items() if sizes["subset"]]
    if any(each.cell.row.params for each in filled.trained):
        found.append(
            "A frozen encoder counts once here, and for each member in the paper. Word vectors count for each."
        )
        found += _steps(filled)
    return [*found, *_hardware(filled), *_unmeasured(filled)]


def _data(name: str, each: Measured) -> str:
    data = each.data
    sizes = " / ".join(f"{size:,}" for size in data["sizes"].values())
    test = "Each seed redraws the split." if data["redrawn"] else "The test set is fixed."
    return f"{name}{', a subset' if data['subset'] else ''}: {sizes} examples to train / validate / test. {test}"


def _by_methods(name: str, some: list[Measured], facts: list[list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Facts about these cells, grouped by the methods that they hold for."""
    methods = [each.cell.settings["method"] for each in some]
    holders: dict[str, dict[str, None]] = {}
    for method, own in zip(methods, facts, strict=True):
        for fact in own:
            holders.setdefault(fact, {})[method] = None
    groups: dict[str, list[str]] = {}
    for fact, those in holders.items():
        groups.setdefault(name if set(those) == set(methods) else f"{name} ({', '.join(those)})", []).append(fact)
    yield from groups.items()


def _tuning(name: str, some: list[Measured]) -> Iterator[str]:
    def fact(each: Measured) -> str:
        if not (tuning := each.first["tuning"]):
            return "untuned"
        where = "inside each split" if each.data["redrawn"] else "on the first seed"
        stages = (
            f"for the base model and then {gate} for the gate" if (gate := tuning.get("gate_trials")) else "per method"
        )
        return f"{tuning['trials']} tuning trials {stages} {where}, chosen by validation {tuning['metric']}"

    facts = [[fact(each), *(f"pretrained weights {weights}" for weights in each.first["pretrained"])] for each in some]
    return (f"{who}: {'; '.join(found)}." for who, found in _by_methods(name, some, facts))


def _reductions(name: str, some: list[Measured]) -> Iterator[str]:
    groups = _by_methods(name, some, [each.first["reductions"] for each in some])
    return (
        f"Reduced on {who}, with the paper budget's value in brackets: {', '.join(found)}." for who, found in groups
    )


def _alternatives(filled: FilledTable, name: str, some: list[Measured]) -> Iterator[str]:
    left_out = {
        each.cell.row.name: each.cell.row.alternative for each in some if each.experiments != each.cell.experiments
    }
    for alternative in dict.fromkeys(left_out.values()):
        rows = ", ".join(row for row, own in left_out.items() if own == alternative)
        yield f"Reduced on {name} ({rows}): {alternative} was not tried. To try it: {command_for(filled, some, True)}"


def _members(name: str, some: list[Measured]) -> Iterator[str]:
    """Say whether an ensemble's members differ, and whether its gate tells them apart, at a curve's last point."""
    last = {each.cell.row.name: each for each in some if each.cell.view == "test" and not each.cell.row.id}
    whole = {f"{row} at {e.cell.heading}" if "=" in e.cell.heading else row: e for row, e in last.items()}

    def listed(metric: str, shown: str, least: float) -> str:
        scores = {row: [record["scores"]["test"] for record in each.records.values()] for row, each in whole.items()}
        means = {row: statistics.fmean(seed.get(metric, -1) for seed in seeds) for row, seeds in scores.items()}
        return "; ".join(f"{row} {mean:{shown}}" for row, mean in means.items() if mean >= least)

    if disagreements := listed("disagreement", ".2%", least=0):
        yield f"{name}: the share of test predictions on which two members disagree: {disagreements}."
    if spreads := listed("weight_sd", ".2g", least=1e-6):
        yield f"{name}: the sd of a member's weight over the test examples, which is 0 for plain averaging: {spreads}."


def _steps(filled: FilledTable) -> Iterator[str]:
    for each in filled.trained:
        single = filled.baseline(each.cell)
        if each.cell.settings["method"] == "single_ens" and single and single.records:
            ours, base = (statistics.fmean(e["best_step"] for e in one.records.values()) for one in (each, single))
            yield (
                f"{', '.join(each.cell.names)}: SingleEns took {ours / base:.2f} times the single model's steps "
                "to its best validation score. The paper reports 1.0 to 1.5."
            )


def _hardware(filled: FilledTable) -> Iterator[str]:
    records = [record for each in filled.trained for record in each.records.values()]
    if records:
        machines = sorted({record["machine"] for record in records})
        unequal = " Times from different machines, or from a busy one, cannot be compared." * (len(machines) > 1)
        yield f"Trained on {'; '.join(machines)}.{unequal}"


def _unmeasured(filled: FilledTable) -> Iterator[str]:
    for why, some in filled.reasons.items():
        yield f"Not run: {counted(len(some), 'cell')}, of which each {why}. To fill them: {command_for(filled, some)}"
