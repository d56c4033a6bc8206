"""The comparisons that a page makes on one quantity. They are one family, in which a pair of methods occurs once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from ensembles.report.statistics import FEWEST_SEEDS, LEVEL, TRIMMED_SHARE, Difference, corrected

Rival = TypeVar("Rival")

FAMILY = (
    f"The verdicts and their {LEVEL:.0%} intervals allow for the number of pairs that the page compares on a score "
    "(Holm), so an interval excludes zero just where the verdict is better or worse. “Cannot separate” does not mean "
    "equal: the interval says how large a difference may hide."
)
ROWS_ONLY = (
    f"With fewer than {FEWEST_SEEDS} shared seeds, an interval covers the noise of the test rows alone. Its verdict is "
    "about these models, and not about the methods: another seed may give another."
)


class Family(Generic[Rival]):
    """Each rival against each reference, with Holm's correction over all these pairs."""

    def __init__(
        self,
        rivals: Sequence[Rival],
        references: Iterable[Rival],
        compare: Callable[[Rival, Rival], Difference | None],
    ) -> None:
        tests: dict[tuple[Rival, Rival], Difference] = {}
        for reference in dict.fromkeys(references):
            for rival in rivals:
                if rival is reference or (reference, rival) in tests:
                    continue
                test = compare(rival, reference)
                if test:
                    tests[rival, reference] = test
        self.rivals = rivals
        corrected_tests = corrected(list(tests.values()))
        self.pairs = dict(zip(tests, corrected_tests, strict=True))
        """Each pair's first less its second."""

    def against(self, reference: Rival) -> dict[Rival, Difference]:
        """Each other rival less the reference."""
        found = {}
        for rival in self.rivals:
            if (rival, reference) in self.pairs:
                found[rival] = self.pairs[rival, reference]
            elif (reference, rival) in self.pairs:
                found[rival] = _reversed(self.pairs[reference, rival])
        return found


def _reversed(test: Difference) -> Difference:
    """The same test from the other side. Subtracting from zero avoids a negative zero."""
    if test.interval is None:
        return replace(test, mean=0.0 - test.mean)
    low, high = test.interval
    return replace(test, mean=0.0 - test.mean, interval=(0.0 - high, 0.0 - low))


def noise_covered(tests: Iterable[Difference], redrawn: bool) -> str:
    """What the intervals of these differences on one set of examples cover."""
    with_interval = [test for test in tests if test.interval]
    tested = [test for test in with_interval if not test.rows_only]
    if with_interval and not tested:
        return ROWS_ONLY
    seeds_only = [test for test in tested if test.seeds_only]
    if redrawn:
        said = "Seeds redraw the test set and their training sets overlap, so this is the corrected resampled t-test."
    elif seeds_only and len(seeds_only) == len(tested):
        said = "The intervals cover seed noise only, and not the noise of these examples."
    else:
        said = (
            "All seeds are scored on the same examples, and the intervals cover the noise of both seeds and examples."
        )
        if seeds_only:
            said += " Where a score is undefined without some part of the examples, they cover seed noise only."
    if any(test.trimmed for test in tested):
        said += (
            f" A difference in NLL is a {TRIMMED_SHARE:.0%} trimmed mean over the seeds, since one diverged split "
            "could swamp the others. It need not equal the difference of the means."
        )
    if len(tested) < len(with_interval):
        said += f" {ROWS_ONLY}"
    return said
