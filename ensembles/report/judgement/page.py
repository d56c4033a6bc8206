"""The page of `ensembles judge`: the verdicts, and then the sections of a leaderboard that predictions can fill."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ensembles.core.console import WARNING
from ensembles.core.metric_table import metric_title, sign
from ensembles.report.blocks.frame import by_dataset, how_made
from ensembles.report.blocks.numbers import interval, marked_verdict, over_seeds, score, signed
from ensembles.report.explanation import page as explanation
from ensembles.report.grid import Grid, Marked
from ensembles.report.judgement.board import JudgedBoard
from ensembles.report.judgement.claims import Claim, ranks, unranked
from ensembles.report.leaderboard import page as leaderboard
from ensembles.report.leaderboard.board import verdict
from ensembles.report.leaderboard.family import ROWS_ONLY
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.leaderboard.recommendation import meaningless
from ensembles.report.page import Bullets, Heading, Part, Prose
from ensembles.report.statistics import FEWEST_SEEDS, LEVEL, Difference
from ensembles.report.tables.lists import counted, grouped, joined

POOLING = (
    "A pooled difference is the plain mean over the data sets. Its interval covers their seeds and test rows, and "
    "allows for the number of pairs (Holm). It is about these data sets, and says nothing of others."
)
RELATIVE = "Each data set has its own unit, so its difference is first divided by the score of predicting its mean."


def page(boards: Sequence[JudgedBoard], claims: Sequence[Claim], made: Provenance) -> list[Part]:
    parts: list[Part] = []
    if len(boards) > 1:
        parts += _over_datasets(boards, claims)
    contents = [_of_dataset(board, number) for number, board in enumerate(boards, 1)]
    parts += by_dataset(boards, contents)
    return [*parts, *how_made(made)]


def _over_datasets(boards: Sequence[JudgedBoard], claims: Sequence[Claim]) -> Iterator[Part]:
    pooled = [claim for claim in claims if claim.is_pooled]
    if pooled:
        yield Heading("Pooled verdicts")
        yield from pooled_grids(pooled)
        yield POOLING
    if any(claim.is_relative for claim in pooled):
        yield RELATIVE
    if any(claim.difference.rows_only for claim in pooled):
        yield ROWS_ONLY
    yield Heading("Mean ranks")
    yield rank_grid(boards)
    yield "Rank 1 has the best mean score. Ranks take no account of noise, or of how large a difference is."
    if unranked(boards):
        yield f"Without a rank, for lack of some data sets: {joined(unranked(boards))}."


def pooled_grids(claims: Sequence[Claim]) -> list[Grid]:
    """A table for each metric that was pooled."""
    grids = []
    pooled = [claim for claim in claims if claim.is_pooled]
    for metric, alike in grouped(pooled, lambda claim: claim.metric).items():
        rows = []
        for claim in alike:
            test = claim.difference
            written_as = "share" if claim.is_relative else metric
            numbers = [signed(test.mean, written_as), interval(test, written_as)]
            rows.append([claim.first, claim.second, marked_verdict(test, metric), *numbers, joined(claim.datasets)])
        name = f"relative {metric_title(metric)}" if alike[0].is_relative else metric_title(metric)
        header = ["method", "against", "verdict", f"difference in {name}", f"{LEVEL:.0%} interval", "pooled over"]
        labels = header.index("verdict") + 1
        prose = frozenset({header.index("pooled over")})
        grids.append(Grid(header, rows, labels=labels, prose=prose))
    return grids


def rank_grid(boards: Sequence[JudgedBoard]) -> Grid:
    rows = []
    for method, its_ranks in ranks(boards).items():
        cells = [f"{rank:g}" for rank in its_ranks]
        rows.append([method, f"{fmean(its_ranks):.2f}", *cells])
    datasets = [board.facts.dataset for board in boards]
    return Grid(["method", "mean rank", *datasets], rows)


def _of_dataset(board: JudgedBoard, number: int) -> Iterator[Part]:
    yield Prose([Marked(headline(board), tag="strong")])
    if findings(board):
        yield Bullets(findings(board))
    yield from (note for note in board.facts.notes if note.startswith(WARNING))
    yield from leaderboard.ranking(board)
    if board.explanation:
        yield from explanation.sections(board.explanation, number)
    yield Heading("Data")
    yield Bullets(_facts(board))
    if any(contender.has("parameters") for contender in board.ranked):
        yield from leaderboard.cost(board, number)
    if any(contender.has("nll") for contender in board.ranked):
        yield from leaderboard.calibration(board, number)
    if any(contender.has("parameters") and contender.curves for contender in board.ranked):
        yield from leaderboard.learning_curves(board, number)


def headline(board: JudgedBoard) -> str:
    leader = board.ranked[0]
    metric = board.metric
    best_score = over_seeds(leader.scores.on(metric))
    best_quality = board.quality(leader, metric)
    best = [rival.name for rival in board.ranked if board.quality(rival, metric) == best_quality]
    if len(board.ranked) == 1:
        said = f"{leader.name} is the only method here, and its test {metric_title(metric)} is {best_score}."
    elif len(best) > 1:
        said = f"{joined(best)} share the best mean test {metric_title(metric)}, {score(leader.mean(metric), metric)}."
    else:
        said = f"{leader.name} has the best mean test {metric_title(metric)}, {best_score}."
    if board.is_no_better_than_constant(leader):
        said += " That is no better than ignoring the inputs."
    caveat = meaningless(board)
    return f"{caveat} {said}" if caveat else said


def findings(board: JudgedBoard) -> list[str]:
    """A sentence for each method against each reference."""
    sentences = []
    for place, reference in enumerate(board.references):
        earlier_references = board.references[:place]
        for rival, test in board.against(reference, board.metric).items():
            if rival not in earlier_references:  # Two references get one sentence between them.
                sentences.append(_finding(rival.name, reference.name, test, board.metric))
    return sentences


def _finding(rival: str, reference: str, test: Difference, metric: str) -> str:
    mean = signed(test.mean, metric)
    if test.interval is None:
        return (
            f"{rival} differs from {reference} by {mean} in {metric_title(metric)}. A test needs {FEWEST_SEEDS} seeds."
        )
    relations = {"better": "is better than", "worse": "is worse than", "cannot separate": "cannot be separated from"}
    relation = relations[verdict(test, metric)]
    direction = "" if sign(metric) > 0 else ", where lower is better"
    said = (
        f"{rival} {relation} {reference}: {mean} in {metric_title(metric)}{direction} "
        f"({LEVEL:.0%} interval {interval(test, metric)}, {counted(test.n, 'seed')})."
    )
    if test.rows_only:
        models = "these two models" if test.n == 1 else "these models"
        said += f" This comes from the test rows alone, so it is about {models} and not about the methods."
    return said


def _facts(board: JudgedBoard) -> list[str]:
    sizes = board.facts.sizes
    if "train" in sizes:
        rows = (
            f"Each seed has its own test rows. The first has {sizes['test']:,}, and {sizes['train']:,} training rows."
        )
    else:
        rows = f"All methods and seeds have the same labels on {sizes['test']:,} test rows."
    seeds = [str(seed) for seed in sorted(board.seeds)]
    facts = [rows, f"Seeds: {', '.join(seeds)}.", *board.remarks]
    if board.facts.subset:
        facts.append("The runs had a subset of their data set.")
    if board.facts.budget:
        facts.append(f"The runs' budget: {board.facts.budget}.")
    return facts
