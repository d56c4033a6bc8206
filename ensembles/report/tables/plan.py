"""The plan that `reproduce` prints before it trains: each table's runs, what is finished, and the time for the rest."""

import statistics
from collections.abc import Sequence

from ensembles.core.console import duration
from ensembles.experiments.records import Records
from ensembles.experiments.tables import work
from ensembles.experiments.tables.schedule import Backlog, Slot
from ensembles.report.grid import Grid
from ensembles.report.tables.lists import joined, unique
from ensembles.report.tables.numbers import NONE


def show_plan(backlog: Backlog, records: Records) -> None:
    request = backlog.request
    title = f"The plan at budget={request.budget.name}, for one job at a time"
    if request.shard:
        title += f", in shard {request.shard.number} of {request.shard.count}"
    header = ["table", "runs", "finished", "lack data", "tuning trials"]
    if work.applies_to(request.budget):
        header += ["GPU hours, estimated", "time, as recorded"]
    else:
        header.append("time, roughly")
    rows = []
    for name, slots in _groups(backlog):
        rows.append([name, *_counts(backlog, slots), *_times(backlog, slots, records)])

    Grid(header, rows, legend=_legend(backlog)).show(title)
    for remark in _remarks(backlog):
        print(f"\n{remark}")
    print(flush=True)


def _groups(backlog: Backlog) -> list[tuple[str, list[Slot]]]:
    """The name and the runs of each line of the plan."""
    headline = backlog.headline()
    all_slots = backlog.slots()
    groups = []
    if 0 < len(headline) < len(all_slots):
        groups.append(("the headline, first", headline))
    for table in backlog.tables():
        slots = backlog.slots(table)
        if slots:
            groups.append((table.name, slots))
    groups.append(("all, each run once", all_slots))
    return groups


def _counts(backlog: Backlog, slots: Sequence[Slot]) -> list[str]:
    pending = [slot for slot in slots if slot in backlog.pending]
    lacking = [slot for slot in pending if slot.key in backlog.lacking]
    finished = len(slots) - len(pending)
    trial_counts = {backlog.request.wanted[slot.key].trials for slot in slots}
    tuning = [str(count) if count else "untuned" for count in sorted(trial_counts)]
    return [str(len(slots)), str(finished), str(len(lacking)), ", ".join(tuning)]


def _times(backlog: Backlog, slots: Sequence[Slot], records: Records) -> list[str]:
    pending = [slot for slot in slots if slot in backlog.pending]
    if not work.applies_to(backlog.request.budget):
        return [duration(backlog.cost(pending))]
    gpu_hours = work.hours_text(backlog.cost(pending))
    return [gpu_hours, _time_as_recorded(backlog, pending, records)]


def _time_as_recorded(backlog: Backlog, slots: Sequence[Slot], records: Records) -> str:
    """How long these runs take, if every one of them has other seeds' records to tell by."""
    seconds = 0.0
    for slot in slots:
        recorded = [record["seconds"] for record in records.newest(slot.key).values()]
        if not recorded:
            return NONE
        trainings = backlog.request.wanted[slot.key].trainings
        seconds += statistics.median(recorded) * trainings
    return duration(seconds)


def _legend(backlog: Backlog) -> str:
    budget = backlog.request.budget
    alone = "Each table's time is for that table alone."
    if budget.config_dir:
        return f"{alone} It is scaled up from a few steps that were timed on this machine."
    if work.applies_to(budget):
        return f"{alone} GPU hours are arithmetic on steps and FLOPs, and may be several times off."
    if not budget.keep_runs:  # That is the smoke budget.
        return alone
    return f"{alone} It is for one core, and leaves out BERT's features: about 15 min for each data set, once."


def _remarks(backlog: Backlog) -> list[str]:
    remarks = []
    if backlog.subsets:
        remarks.append(f"A subset, and not the whole data set, is here of: {joined(backlog.subsets)}.")
    pending_keys = sorted({slot.key for slot in backlog.pending})
    messages = unique(backlog.lacking[key] for key in pending_keys if key in backlog.lacking)
    if messages:
        indented = [message.replace("\n", "\n    ") for message in messages]
        remarks.append(_listed("Not here yet; training first downloads what it can:", indented))
    if backlog.outdated:
        remarks.append(_listed("Recorded with other settings, data or search, and so not finished:", backlog.outdated))
    if not backlog.checked:
        remarks.append(
            "This quick plan takes the records as they are. Before it trains, the command also checks them against "
            "today's settings and data, and looks for pretrained weights."
        )
    if not backlog.pending:
        remarks.append("There is nothing to train.")
    return remarks


def _listed(heading: str, items: Sequence[str]) -> str:
    return heading + "".join(f"\n  {item}" for item in items)
