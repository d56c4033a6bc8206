"""What stands around a report's tables: a section for each data set, the facts of its runs, and how it was made."""

from collections.abc import Iterable, Mapping, Sequence

from ensembles.report.leaderboard.board import Board
from ensembles.report.leaderboard.provenance import Provenance, unequal_recipes
from ensembles.report.page import Bullets, Code, Heading, Part, section


def numbered(name: str, number: int) -> str:
    """The name of a board's file or folder: the name itself for the first board, then name-2 and so on."""
    return name if number == 1 else f"{name}-{number}"


def dataset_names(boards: Sequence[Board]) -> str:
    return ", ".join(dict.fromkeys(board.facts.dataset for board in boards))


def title_of(board: Board, boards: Sequence[Board]) -> str:
    """The name of a board's data, with its number and size if another board's data has the same name."""
    namesakes = [other for other in boards if other.facts.dataset == board.facts.dataset]
    if len(namesakes) == 1:
        return board.facts.dataset
    number = namesakes.index(board) + 1
    examples = board.facts.sizes["train"]
    return f"{board.facts.dataset} ({number}: {examples:,} training examples)"


def by_dataset(boards: Sequence[Board], contents: Iterable[Iterable[Part]]) -> list[Part]:
    """Each board's parts. Where there are several boards, each has a section."""
    parts: list[Part] = []
    for board, own in zip(boards, contents, strict=True):
        if len(boards) > 1:
            parts += section(title_of(board, boards), list(own))
        else:
            parts += own
    return parts


def run_facts(board: Board, further: Sequence[str] = ()) -> Bullets:
    """What a reader must know of a board's data and training. The `further` facts follow those of the data."""
    facts = board.facts
    data = facts.dataset
    if facts.stand_in:
        data = f"a generated stand-in for {data}"
    elif facts.subset:
        data = f"a subset of {data}"
    sizes = " / ".join(f"{size:,}" for size in facts.sizes.values())
    lines = [f"Data: {data}, with {sizes} examples to train / validate / test."]
    lines += [*further, f"Budget: {facts.budget}.", *_recipes(board)]
    if not board.same_seeds:
        lines.append("The methods have different seeds. Means use all, and tests the shared ones.")
    lines.append(f"Trained on {'; '.join(facts.trained_on)}.")
    for name, values in (("Backbone", facts.backbones), ("Pretrained", facts.pretrained), ("Commit", facts.commits)):
        if values:
            lines.append(f"{name}: {', '.join(values)}.")
    return Bullets(lines)


def _recipes(board: Board) -> list[str]:
    reductions = board.facts.reductions
    if reductions is None:
        return [f"The networks differ: {line}." for line in unequal_recipes(board.contenders)]
    if not reductions:
        return ["No recipe is reduced."]
    return [f"Changed from budget=paper for {line}." for line in reductions]


def how_made(made: Provenance) -> list[Part]:
    """The end of a report, with the command that repeats it."""
    parts: list[Part] = [Heading("How this was made"), Code(made.command)]
    facts = []
    if made.left_out:
        facts.append(left_out(made.left_out))
    if made.timed_on:
        facts.append(f"Prediction was timed on {made.timed_on}.")
    if made.elsewhere:
        facts.append(f"Run the command in a folder that holds {', '.join(made.elsewhere)}.")
    if facts:
        parts.append(Bullets(facts))
    return parts


def left_out(reasons: Mapping[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    groups = [f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()]
    return f"Left out: {'; '.join(groups)}."
