"""The answer with which the results open: a plain line for each paper, and one on scale."""

from collections.abc import Sequence

from ensembles.core.metric_table import metric_title
from ensembles.report.grid import Marked
from ensembles.report.page import Prose
from ensembles.report.tables.lists import counted, joined, unique
from ensembles.report.tables.numbers import PER_CENT, signed
from ensembles.report.tables.pooling import PooledClaim, Share, Subject
from ensembles.report.tables.verdicts import Verdict, of_claim

INTRODUCTION = (
    "We retrain the experiments of three papers. SANE trains specialists, and a gate that weights them example by "
    "example. SingleEns puts K virtual models into one network. A deep ensemble is the plain average of independently "
    "trained networks, and the baseline of the other two. Their papers call it “Random ensemble” and “NormalEns”."
)
IN_PLAIN_WORDS = {
    "supported": "yes",
    "contradicted": "no, the reverse",
    "published effect excluded": "no clear gain, and less than published",
    "cannot tell": "too close to tell",
    "cannot test": "open, since even a deep ensemble shows no clear gain in our smaller runs",
    "too few seeds": "open, with too few runs so far",
    "other data": "not tested, since the two saw different data",
    "not run": "not measured yet",
}


def opening_lines(subjects: Sequence[Subject]) -> list[Prose]:
    with_main_claims = [subject for subject in subjects if subject.main]
    lines = [answer(subject) for subject in with_main_claims]
    scale = _scale(with_main_claims)
    if scale:
        lines.append(scale)
    return lines


def _told_claims(subject: Subject) -> list[PooledClaim]:
    """The main claims that the opening tells, each in the variant that gives its answer."""
    answers = [claim for claim in subject.main if subject.answers(claim)]
    return answers[: subject.pool.opening_claims]


def answer(subject: Subject) -> Prose:
    """How a subject's first main claims fare, each with its pooled effect, its interval and the published effect."""
    claims = _told_claims(subject)
    pieces: list[str] = []
    for claim in claims:
        verdict = of_claim(claim, subject)
        question = question_of(claim, claims)
        pieces.append(Marked(f"{question}: {IN_PLAIN_WORDS[verdict.outcome]}.", tag="strong"))
        if verdict.difference:
            pieces.append(f" {_effect(verdict, claim.counted)} ")
        else:
            pieces.append(" ")
    if subject.pool.remark and any(claim.difference for claim in claims):
        pieces.append(subject.pool.remark)
    return Prose(pieces)


def question_of(claim: PooledClaim, told: Sequence[PooledClaim]) -> str:
    """A claim's text. If another of the `told` claims has the same text, it also says what this one compares."""
    text = claim.claim.text.rstrip(".")
    with_same_text = [other for other in told if other.claim.text == claim.claim.text]
    if len(with_same_text) > 1:
        return f"{text} ({claim.name})"
    return text


def _effect(verdict: Verdict, shares: Sequence[Share]) -> str:
    """Such as "+0.50 points over 3 data sets (95% interval +0.10 to +0.90); published: +1.20."."""
    assert verdict.difference is not None
    column = verdict.column
    mean = signed(verdict.difference.mean, verdict.digits)
    if column.factor == PER_CENT:
        text = f"{mean} points"
    else:
        text = f"{mean} in {metric_title(column.metric)}"
    if len(shares) == 1:
        text += f" on {_names(shares)}"
    else:
        text += f" over {len(shares)} data sets"
    if verdict.difference.trimmed:
        text += ", without our most extreme splits"
    if verdict.difference.interval:
        text += f" (95% interval {verdict.interval})"
    if verdict.effect is not None:
        text += f"; published: {signed(verdict.effect, verdict.digits)}"
    return text + "."


def _scale(subjects: Sequence[Subject]) -> Prose | None:
    """What the answers rest on: which data sets are reduced, and which planned runs are still missing."""
    claims = [claim for subject in subjects for claim in _told_claims(subject)]
    shares = [share for claim in claims for share in claim.counted]
    if not shares:
        return None
    sentences = []
    reduced = [share for share in shares if share.reduced]
    if reduced:
        sentences.append(f"{_names(reduced)} ran with smaller networks or less data, so full scale may differ.")
    with_too_few_seeds = []
    for claim in claims:
        with_too_few_seeds += [share for share in claim.shares if share.used and share not in claim.counted]
    if with_too_few_seeds:
        sentences.append(f"Too few seeds have run on {_names(with_too_few_seeds)} to count.")
    seeds_only = [share for share in shares if share.difference and share.difference.seeds_only]
    if seeds_only:
        sentences.append(f"For {_names(seeds_only)}, the interval does not yet count the noise of the test rows.")
    missing = {run for claim in claims for run in claim.missing_runs}
    if missing:
        sentences.append(f"These answers still lack {counted(len(missing), 'planned run')}, and may change.")
    if not sentences:
        return None
    return Prose([Marked("Scale.", tag="strong"), " " + " ".join(sentences)])


def _names(shares: Sequence[Share]) -> str:
    return joined(unique(share.cell.dataset_title for share in shares))


def caveats(subjects: Sequence[Subject]) -> list[str]:
    """What the measured tables ask a reader to know beside the answer."""
    found = []
    for subject in subjects:
        for filled in subject.tables:
            if filled.trained and filled.table.caveat:
                found.append(filled.table.caveat)
    return unique(found)
