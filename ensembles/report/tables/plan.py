"""The plan that `reproduce` prints before it trains: each table's runs, what is finished, and the time for the rest."""

import statistics
from collections.abc import Sequence

from ensembles.core.console import duration
from ensembles.experiments.records import Records
from ensembles.experiments.tables import work
from ensembles.experiments.tables.schedule import Backlog, Slot
from ensembles.report.grid import Grid
from ensembles.report.tables.lists import joined
from ensembles.report.tables.numbers import NONE


def show_plan(backlog: Backlog, records: Records) -> None:
    request = backlog.request
    groups = [(table.name, backlog.slots(table)) for table in backlog.tables()]
    groups = [(name, slots) for name, slots in groups if slots]
    if 0 < len(backlog.headline()) < len(backlog.slots()):
        groups.insert(0, ("the headline, first", backlog.headline()))
    groups.append(("all, each run once", backlog.slots()))
    header = ["table", "runs", "finished", "lack data", "tuning trials"]
    if work.applies_to(request.budget):
        header += ["GPU hours, estimated", "time, as recorded"]
    else:
        header.append("time, roughly")
    title = f"The plan at budget={request.budget.name}, for one job at a time"
    if request.shard:
        title += f", in shard {request.shard.number} of {request.shard.count}"
    rows = [[name, *_counts(backlog, slots), *_times(backlog, slots, records)] for name, slots in groups]
    Grid(header, rows, legend=_legend(backlog)).show(title)
    for remark in _remarks(backlog):
        print(f"\n{remark}")
    print(flush=True)


def _counts(backlog: Backlog, slots: Sequence[Slot]) -> list[str]:
    pending = [slot for slot in slots if slot in backlog.pending]
    lacking = [slot for slot in pending if slot.key in backlog.lacking]
    trials = sorted({backlog.request.wanted[slot.key].trainings - 1 for slot in slots})
    tuning = ", ".join(str(count or "untuned") for count in trials)
    return [str(len(slots)), str(len(slots) - len(pending)), str(len(lacking)), tuning]


def _times(backlog: Backlog, slots: Sequence[Slot], records: Records) -> list[str]:
    pending = [slot for slot in slots if slot in backlog.pending]
    if not work.applies_to(backlog.request.budget):
        return [duration(backlog.cost(pending))]
    gpu_hours, seconds = work.hours_text(backlog.cost(pending)), 0.0
    for slot in pending:
        recorded = [record["seconds"] for record in records.newest(slot.key).values()]
        if not recorded:
            return [gpu_hours, NONE]
        seconds += statistics.median(recorded) * backlog.request.wanted[slot.key].trainings
    return [gpu_hours, duration(seconds)]


def _legend(backlog: Backlog) -> str:
    budget = backlog.request.budget
    alone = "Each table's time is for that table alone."
    if budget.config_dir:
        return f"{alone} It is scaled up from a few steps that were timed on this machine."
    if work.applies_to(budget):
        return f"{alone} GPU hours are arithmetic on steps and FLOPs, and may be several times off."
    if not budget.keep_runs:
        return alone
    return f"{alone} It is for one core, and leaves out BERT's features: about 15 min for each data set, once."


def _remarks(backlog: Backlog) -> list[str]:
    remarks = []
    if backlog.subsets:
        remarks.append(f"A subset, and not the whole data set, is here of: {joined(backlog.subsets)}.")
    lacking = dict.fromkeys(
        backlog.lacking[slot.key] for slot in sorted(backlog.pending) if slot.key in backlog.lacking
    )
    if lacking:
        messages = ["  " + message.replace("\n", "\n    ") for message in lacking]
        remarks.append("\n".join(["Lacking; `ensembles data` downloads what it can:", *messages]))
    if backlog.outdated:
        remarks.append(
            "\n  ".join(["Recorded with other settings, data or search, and so not finished:", *backlog.outdated])
        )
    if not backlog.checked:
        remarks.append(
            "This quick plan takes the records as they are. Before it trains, the command also checks them against "
            "today's settings and data, and looks for pretrained weights."
        )
    if not backlog.pending:
        remarks.append("There is nothing to train.")
    return remarks
