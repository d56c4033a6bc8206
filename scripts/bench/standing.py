"""Where our methods stand against the peers: the quality benchmark's results, and the page that judges them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean

from bench.peers import PEERS
from ensembles.report.grid import Grid
from ensembles.report.page import Bullets, Heading, Part, as_markdown

COMPARE, TABM = "compare", "tabm"
BEST, NETWORK = "best/", "Our best network"
CONTENDERS = (BEST, NETWORK, *PEERS)
NETWORK_TARGET, BEST_TARGET = 1.02, 0.98

METHOD = (
    "A score is the mean over the folds of the test NLL, or of the RMSE for numbers. Lower is better.",
    "All contenders have the same folds, and one set of defaults for all data. Nothing is tuned on a fold.",
    "Our defaults were chosen on validation rows of public tables, and these sets were not held out from that choice. "
    "Other data may favour us less.",
    "best/ is the row that a default compare keeps. Its time is that of all the rows that it is chosen from.",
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
    """Whether `compare` has left it as `best/`."""


Standing = dict[str, Result]
"""One data set's results by contender. Those that have not run are absent."""


def standing(results: Sequence[Result]) -> Standing:
    found = {each.part: each for each in results if each.part in PEERS}
    if compared := [each for each in results if each.part == COMPARE]:
        trained = (each.seconds for each in compared if each.method != "blend")  # A blend's cost is its runs'.
        kept = next(each for each in compared if each.kept)
        found[BEST] = replace(kept, seconds=list(map(sum, zip(*trained, strict=True))))
        found[NETWORK] = min((each for each in results if each.network), key=lambda each: fmean(each.valid))
    return found


def ratio(standings: Sequence[Standing], ours: str, theirs: str) -> float:
    """The geometric mean over the data sets of one contender's score divided by another's."""
    return geometric_mean(fmean(each[ours].test) / fmean(each[theirs].test) for each in standings)


def page(results: Sequence[Result], sets: Sequence[str]) -> str:
    by_set = {name: standing([each for each in results if each.data == name]) for name in sets}
    whole = [each for each in by_set.values() if len(each) == len(CONTENDERS)]
    header, done = ["Data", *CONTENDERS], {(each.data, each.part) for each in results}
    scores = [[name, *(_score(found.get(each)) for each in CONTENDERS)] for name, found in by_set.items()]
    times = [[name, *(_time(found.get(each)) for each in CONTENDERS)] for name, found in by_set.items()]
    notes = [*METHOD, f"Trained on {'; '.join(dict.fromkeys(each.machine for each in results))}."]
    if lacking := [name for name in sets if (name, TABM) not in done]:
        notes.append(f"TabM, which compare leaves out on a CPU, has not run on {', '.join(lacking)}.")
    parts: list[Part] = [*_verdicts(whole, len(sets)), Grid(header, scores), Heading("Seconds for one fold")]
    parts += [Grid(header, times), Heading("Method"), Bullets(notes)]
    return as_markdown("Our methods against other libraries, on tables", [*parts, "make bench-quality writes this."])


def _verdicts(whole: Sequence[Standing], sets: int) -> Iterator[Part]:
    if not whole:
        return
    strongest = max(PEERS, key=lambda peer: ratio(whole, BEST, peer))
    judged = [(NETWORK, "RealMLP", "", NETWORK_TARGET), (BEST, strongest, ", the best peer", BEST_TARGET)]
    yield f"Ratios of scores, as the geometric mean over {len(whole)} of the {sets} data sets:"
    rows = [
        [f"{ours} / {theirs}{why}", f"{found:.3f}", f"at most {target}", "yes" if found <= target else "no"]
        for ours, theirs, why, target in judged
        for found in [ratio(whole, ours, theirs)]
    ]
    yield Grid(["Ratio", "Measured", "Target", "Met"], rows)


def _score(result: Result | None) -> str:
    if not result:
        return "not run"
    return f"{fmean(result.test):#.4g}" + f" ({result.method})" * (result.part not in PEERS)


def _time(result: Result | None) -> str:
    return f"{fmean(result.seconds):.1f}" if result else "–"
