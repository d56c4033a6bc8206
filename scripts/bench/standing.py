"""Where our methods stand against the peers: the quality benchmark's results, and the page that shows them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean, median

from bench.peers import PEERS
from ensembles.report.grid import Grid
from ensembles.report.page import Bullets, Heading, Part, as_markdown

# The parts of the benchmark, besides the peers on five folds.
COMPARE = "compare"
TABM = "tabm"
BEST = "best/"
AUTOGLUON = "AutoGluon"

# The columns of the tables on five folds.
WINNER = "Winning row"
NETWORK = "Our best network"
CONTENDERS = (WINNER, NETWORK, *PEERS)

HELD_OUT_METHOD = (
    "Both fit two thirds of a table. A loss is the NLL, or the RMSE for numbers, on the other third, which holds no "
    "copy of a training row. Lower is better. One split is noisy, so a single set's ratio says little.",
    "Many rows of maternal_health and wine are copies. compare keeps a row's copies in one split by default, and "
    "AutoGluon's folds do not, so its validation scores flatter it there.",
    "best/ is what a default compare keeps, and its time is that of the whole command on one thread.",
    "AutoGluon gets that CPU time as its limit, on one core, and optimises the same loss. Its presets are meant for "
    "an hour or more, and it may do better with that.",
)

METHOD = (
    "A score is the mean over the folds of the test NLL, or of the RMSE for numbers. Lower is better.",
    "All contenders have the same folds, and one set of defaults for all data. Nothing is tuned on a fold.",
    "The folds are drawn at random, so the copies of rows in maternal_health and wine flatter all contenders.",
    "Our defaults were chosen on validation rows of public tables, and these sets were not held out from that choice. "
    "Other data may favour us less.",
    "The winning row is the one that a default compare recommends. Its time is that of all the rows.",
    "Our best network is the neural method with the best mean validation score, among those that ran. A choice by "
    "the mean over the folds has seen other folds' validation rows, which flatters both of our columns a little.",
    "The two peers with trees train on our validation rows too. RealMLP chooses its epoch on them, and for classes it "
    "is set as its authors advise for the NLL.",
    "A time is the wall time of training one fold. It depends on what else the machine was doing.",
)


@dataclass(frozen=True)
class Result:
    """One method on one data set. Each list has a value for each fold."""

    data: str
    metric: str
    part: str
    method: str
    machine: str
    test: list[float]
    seconds: list[float]
    valid: list[float] = field(default_factory=list)
    network: bool = False
    kept: bool = False
    """Whether `compare` has recommended it."""
    commit: str | None = None
    """Our code at this commit gave it. A peer's result has none."""


Standing = dict[str, Result]
"""One data set's results by contender. Those that have not run are absent."""


def standing(results: Sequence[Result]) -> Standing:
    found = {result.part: result for result in results if result.part in (*PEERS, BEST, AUTOGLUON)}
    compared = [result for result in results if result.part == COMPARE]
    if compared:
        # The winner costs all that it was chosen from. A blend's own cost repeats that of its parts.
        seconds_by_method = [result.seconds for result in compared if result.method != "blend"]
        seconds_by_fold = [sum(fold) for fold in zip(*seconds_by_method, strict=True)]
        kept = next(result for result in compared if result.kept)
        found[WINNER] = replace(kept, seconds=seconds_by_fold)
        networks = [result for result in results if result.network]
        found[NETWORK] = min(networks, key=lambda result: fmean(result.valid))
    return found


def ratio(standings: Sequence[Standing], ours: str, theirs: str) -> float:
    """The geometric mean over the data sets of one contender's score divided by another's."""
    return geometric_mean(fmean(found[ours].test) / fmean(found[theirs].test) for found in standings)


def page(results: Sequence[Result], sets: Sequence[str]) -> str:
    by_set = {}
    for name in sets:
        by_set[name] = standing([result for result in results if result.data == name])
    machines = "; ".join(dict.fromkeys(result.machine for result in results))
    parts = [*_against_autogluon(by_set), *_on_folds(by_set, results)]
    parts.append(f"Trained on {machines}. make bench-quality writes this.")
    return as_markdown("Our methods against other libraries, on tables", parts)


def _against_autogluon(by_set: Mapping[str, Standing]) -> Iterator[Part]:
    yield Heading("best/ against AutoGluon, at the same CPU time")
    whole = [found for found in by_set.values() if AUTOGLUON in found]
    if whole:
        mean_ratio = ratio(whole, BEST, AUTOGLUON)
        ratios = [ratio([found], BEST, AUTOGLUON) for found in whole]
        wins = sum(quotient < 1 for quotient in ratios)
        yield (
            f"The loss of {BEST} is {mean_ratio:.3f} times AutoGluon's, as the geometric mean over {len(whole)} of the "
            f"{len(by_set)} data sets. It is the lower one on {wins} of them. "
            f"The median ratio, which no single set can sway, is {median(ratios):.3f}."
        )
    rows = []
    for name, found in by_set.items():
        ours = found.get(BEST)
        theirs = found.get(AUTOGLUON)
        quotient = f"{ratio([found], BEST, AUTOGLUON):.3f}" if theirs else "–"
        rows.append([name, _score(ours), _score(theirs), quotient, _time(ours), _time(theirs)])
    yield Grid(["Data", BEST, AUTOGLUON, "Ratio", "Our CPU seconds", "Its CPU seconds"], rows)
    versions = dict.fromkeys(found[AUTOGLUON].method for found in whole)
    notes = list(HELD_OUT_METHOD)
    notes += [f"AutoGluon is {version}." for version in versions]
    notes += _on_commits([found[BEST] for found in by_set.values() if BEST in found])
    yield Bullets(notes)


def _on_commits(results: Sequence[Result]) -> list[str]:
    """A note on the code that gave these results, since our defaults may have changed after it."""
    commits = dict.fromkeys(result.commit for result in results if result.commit)
    if not commits:
        return []
    return [f"Our scores are those of the defaults at commit {' or '.join(commits)}."]


def _on_folds(by_set: Mapping[str, Standing], results: Sequence[Result]) -> Iterator[Part]:
    yield Heading("One run against single learners, on five folds")
    whole = [found for found in by_set.values() if all(name in found for name in CONTENDERS)]
    if whole:
        strongest = max(PEERS, key=lambda peer: ratio(whole, WINNER, peer))
        yield f"Ratios of scores, as the geometric mean over {len(whole)} of the {len(by_set)} data sets:"
        ratios = [
            [f"{NETWORK} / RealMLP", f"{ratio(whole, NETWORK, 'RealMLP'):.3f}"],
            [f"{WINNER} / {strongest}, the best peer", f"{ratio(whole, WINNER, strongest):.3f}"],
        ]
        yield Grid(["Ratio", "Measured"], ratios)
    yield _by_contender(by_set, _score)
    yield "Seconds for one fold:"
    yield _by_contender(by_set, _time)

    notes = list(METHOD)
    with_tabm = {result.data for result in results if result.part == TABM}
    lacking = [name for name in by_set if name not in with_tabm]
    if lacking:
        notes.append(f"TabM, which compare leaves out on a CPU, has not run on {', '.join(lacking)}.")
    notes += _on_commits([result for result in results if result.part in (COMPARE, TABM)])
    yield Bullets(notes)


def _by_contender(by_set: Mapping[str, Standing], text_of: Callable[[Result | None], str]) -> Grid:
    rows = []
    for name, found in by_set.items():
        texts = [text_of(found.get(contender)) for contender in CONTENDERS]
        rows.append([name, *texts])
    return Grid(["Data", *CONTENDERS], rows)


def _score(result: Result | None) -> str:
    if not result:
        return "not run"
    score = f"{fmean(result.test):#.4g}"
    if result.part in (*PEERS, AUTOGLUON):
        return score
    return f"{score} ({result.method})"


def _time(result: Result | None) -> str:
    return f"{fmean(result.seconds):.1f}" if result else "–"
