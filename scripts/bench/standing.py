"""Where our methods stand against the peers: the quality benchmark's results, and the page that judges them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean

from bench.peers import PEERS
from ensembles.report.grid import Grid
from ensembles.report.page import Bullets, Heading, Part, as_markdown

COMPARE, TABM = "compare", "tabm"
BEST, AUTOGLUON = "best/", "AutoGluon"
WINNER, NETWORK = "Winning row", "Our best network"
CONTENDERS = (WINNER, NETWORK, *PEERS)
NETWORK_TARGET, WINNER_TARGET, BEST_TARGET = 1.02, 0.98, 0.99

HELD_OUT_METHOD = (
    "Both fit two thirds of a table. A loss is the NLL, or the RMSE for numbers, on the other third, which holds no "
    "copy of a training row. Lower is better. One split is noisy, so a single set's ratio says little.",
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


Standing = dict[str, Result]
"""One data set's results by contender. Those that have not run are absent."""


def standing(results: Sequence[Result]) -> Standing:
    found = {result.part: result for result in results if result.part in (*PEERS, BEST, AUTOGLUON)}
    compared = [result for result in results if result.part == COMPARE]
    if compared:
        trained = (result.seconds for result in compared if result.method != "blend")  # A blend's cost is its runs'.
        kept = next(result for result in compared if result.kept)
        found[WINNER] = replace(kept, seconds=list(map(sum, zip(*trained, strict=True))))
        networks = [result for result in results if result.network]
        found[NETWORK] = min(networks, key=lambda result: fmean(result.valid))
    return found


def ratio(standings: Sequence[Standing], ours: str, theirs: str) -> float:
    """The geometric mean over the data sets of one contender's score divided by another's."""
    return geometric_mean(fmean(found[ours].test) / fmean(found[theirs].test) for found in standings)


def page(results: Sequence[Result], sets: Sequence[str]) -> str:
    by_set = {name: standing([result for result in results if result.data == name]) for name in sets}
    machines = "; ".join(dict.fromkeys(result.machine for result in results))
    parts = [*_against_autogluon(by_set), *_on_folds(by_set, results)]
    parts.append(f"Trained on {machines}. make bench-quality writes this.")
    return as_markdown("Our methods against other libraries, on tables", parts)


def _against_autogluon(by_set: Mapping[str, Standing]) -> Iterator[Part]:
    yield Heading("best/ against AutoGluon, at the same CPU time")
    whole = [found for found in by_set.values() if AUTOGLUON in found]
    if whole:
        yield f"The ratio of losses, as the geometric mean over {len(whole)} of the {len(by_set)} data sets:"
        verdict = _verdict(f"{BEST} / {AUTOGLUON}", ratio(whole, BEST, AUTOGLUON), BEST_TARGET)
        if len(whole) < len(by_set):
            verdict[-1] = "open: it is for all sets"
        yield Grid(["Ratio", "Measured", "Target", "Met"], [verdict])
    rows = []
    for name, found in by_set.items():
        ours, theirs = found.get(BEST), found.get(AUTOGLUON)
        quotient = f"{ratio([found], BEST, AUTOGLUON):.3f}" if theirs else "–"
        rows.append([name, _score(ours), _score(theirs), quotient, _time(ours), _time(theirs)])
    yield Grid(["Data", BEST, AUTOGLUON, "Ratio", "Our CPU seconds", "Its CPU seconds"], rows)
    versions = dict.fromkeys(found[AUTOGLUON].method for found in whole)
    yield Bullets([*HELD_OUT_METHOD, *(f"AutoGluon is {version}." for version in versions)])


def _on_folds(by_set: Mapping[str, Standing], results: Sequence[Result]) -> Iterator[Part]:
    yield Heading("One run against single learners, on five folds")
    whole = [found for found in by_set.values() if all(name in found for name in CONTENDERS)]
    if whole:
        strongest = max(PEERS, key=lambda peer: ratio(whole, WINNER, peer))
        yield f"Ratios of scores, as the geometric mean over {len(whole)} of the {len(by_set)} data sets:"
        verdicts = [
            _verdict(f"{NETWORK} / RealMLP", ratio(whole, NETWORK, "RealMLP"), NETWORK_TARGET),
            _verdict(f"{WINNER} / {strongest}, the best peer", ratio(whole, WINNER, strongest), WINNER_TARGET),
        ]
        yield Grid(["Ratio", "Measured", "Target", "Met"], verdicts)
    header = ["Data", *CONTENDERS]
    yield Grid(header, [[name, *(_score(found.get(who)) for who in CONTENDERS)] for name, found in by_set.items()])
    yield "Seconds for one fold:"
    yield Grid(header, [[name, *(_time(found.get(who)) for who in CONTENDERS)] for name, found in by_set.items()])

    notes = list(METHOD)
    with_tabm = {result.data for result in results if result.part == TABM}
    lacking = [name for name in by_set if name not in with_tabm]
    if lacking:
        notes.append(f"TabM, which compare leaves out on a CPU, has not run on {', '.join(lacking)}.")
    yield Bullets(notes)


def _verdict(title: str, measured: float, target: float) -> list[str]:
    return [title, f"{measured:.3f}", f"at most {target}", "yes" if measured <= target else "no"]


def _score(result: Result | None) -> str:
    if not result:
        return "not run"
    score = f"{fmean(result.test):#.4g}"
    if result.part in (*PEERS, AUTOGLUON):
        return score
    return f"{score} ({result.method})"


def _time(result: Result | None) -> str:
    return f"{fmean(result.seconds):.1f}" if result else "–"
