"""An explanation's sentences and tables."""

import math
from collections.abc import Iterator

import numpy as np

from ensembles.core.metric_table import metric_title
from ensembles.report.blocks.frame import numbered
from ensembles.report.blocks.numbers import marked_verdict, score, signed, with_interval
from ensembles.report.explanation import figures
from ensembles.report.explanation.members import MOST_SUBSETS
from ensembles.report.explanation.study import Explained, Explanation
from ensembles.report.grid import Grid
from ensembles.report.leaderboard.board import separated
from ensembles.report.leaderboard.family import noise_covered
from ensembles.report.leaderboard.recommendation import meaningless
from ensembles.report.page import Bullets, Heading, Illustration, Part
from ensembles.report.statistics import LEVEL, Difference

FIGURES = ("members", "gate")
TERMS_IN_TABLES = ("member_error", "diversity", "gate_gain", "squared_error")
"""The error comes last, after the terms that make it up."""
SIGNIFICANT_DIGITS = 4
MOST_LISTED_CLASSES = 20


def sections(explanation: Explanation, number: int) -> Iterator[Part]:
    """`number` is the data set's, for the names of its figures."""
    yield Heading("Why the scores differ")
    if conclusion(explanation):
        yield Bullets(conclusion(explanation))
    yield from _decomposition(explanation)
    if explanation.ensembles:
        yield from _sizes(explanation, number)
        yield from _gates(explanation)
    if explanation.routed:
        yield from _routing(explanation, number)


def conclusion(explanation: Explanation) -> list[str]:
    caveat = meaningless(explanation.board)
    sentences = [caveat] if caveat else []
    reference = explanation.references[0]
    for method in explanation.compared_with(reference):
        if max(method.members, reference.members) > 1:
            sentences.append(_against(explanation, method, reference))
    metric = explanation.metrics[0]
    for method, gain in explanation.gate_gains[metric].items():
        by_oracle = method.scores("oracle", metric).mean - method.scores("averaged", metric).mean
        sentences.append(
            f"Against a plain mean of the same members, the gate of {method.name} changes the {metric_title(metric)} "
            f"by {with_interval(gain, metric)}. An oracle would change it by {signed(by_oracle, metric)}."
        )
    return sentences


def _against(explanation: Explanation, method: Explained, reference: Explained) -> str:
    tests = explanation.term_differences(method, reference)

    def change(term: str) -> str:
        test = tests[term]
        size = _number(explanation, abs(test.mean))
        direction = "higher" if test.mean > 0 else "lower"
        if test.interval is None or separated(test):
            return f"{size} {direction}"
        return f"{size} {direction} (within the noise)"

    causes = [f"its members' own error is {change('member_error')}", f"their diversity {change('diversity')}"]
    if method.has_gate or reference.has_gate:
        causes.append(f"the gate's gain {change('gate_gain')}")
    said = f"Against {reference.name}, the {explanation.loss} of {method.name} is {change('squared_error')}: "
    said += f"{', '.join(causes[:-1])}, and {causes[-1]}."
    if tests["squared_error"].rows_only:
        said += " That is about these models, and not about the methods."
    return said


def _number(explanation: Explanation, value: float, sign: str = "") -> str:
    """All terms have the same decimals, so that a reader can add them."""
    smallest = min(method.term("member_error") for method in explanation.methods)
    if smallest == 0:
        smallest = 1.0
    exponent = math.floor(math.log10(abs(smallest)))
    decimals = max(SIGNIFICANT_DIGITS - 1 - exponent, 0)
    # With `z`, a value that rounds to zero has no minus sign.
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def terms_grid(explanation: Explanation) -> Grid:
    header = ["method", "K", "seeds", "bias", "variance", "members' own error", "diversity", "gate's gain"]
    rows = []
    for method in explanation.methods:
        values = [method.bias, method.variance, *map(method.term, TERMS_IN_TABLES)]
        cells = ["" if value is None else _number(explanation, value) for value in values]
        members = str(method.contender.K or "")
        seeds = str(len(method.records))
        rows.append([method.name, members, seeds, *cells])
    grid = Grid([*header, explanation.loss], rows)
    if all(method.variance is None for method in explanation.methods):
        grid = grid.without("bias").without("variance")
    if not any(method.has_gate for method in explanation.methods):
        grid = grid.without("gate's gain")
    return grid


def _decomposition(explanation: Explanation) -> Iterator[Part]:
    yield Heading("Bias, variance and diversity", 3)
    yield (
        f"The {explanation.loss} is the members' own error, less their diversity, less what a gate gains over their "
        "plain mean. The members' own error is their bias plus their variance (Wood et al. 2023). Variance is how much "
        "a member changes with the seed, and diversity how much the members of one seed differ. Bias is the error that "
        "a mean of endless seeds would keep, which includes the noise of the labels."
    )
    yield terms_grid(explanation)
    if explanation.board.test_per_train:
        yield "Bias and variance are not told apart, since that needs the same test rows for every seed."
    elif any(method.variance is None for method in explanation.methods):
        yield "To tell bias from variance, a method needs two or more seeds with the same number of members."
    if any(method.bias is not None and method.bias < 0 for method in explanation.methods):
        yield "A bias is an estimate, and can fall below zero where the true one is small."
    if not all(method.contender.K for method in explanation.methods):
        yield "A method without K has not given its members, and counts as one model."
    yield from _differences(explanation)


def _differences(explanation: Explanation) -> Iterator[Part]:
    terms = list(TERMS_IN_TABLES)
    if not any(method.has_gate for method in explanation.methods):
        terms.remove("gate_gain")
    titles = [explanation.loss if term == "squared_error" else metric_title(term) for term in terms]
    shown: list[Difference] = []
    for reference in explanation.references:
        rows = []
        bold = set()
        for row, method in enumerate(explanation.compared_with(reference)):
            tests = explanation.term_differences(method, reference)
            cells = [method.name]
            for column, term in enumerate(terms, 1):
                test = tests[term]
                cells.append(_difference(explanation, test))
                shown.append(test)
                if separated(test):
                    bold.add((row, column))
            rows.append(cells)
        if rows:
            yield Grid([f"minus {reference.name}", *titles], rows, bold=frozenset(bold))
    if any(test.interval for test in shown):
        noise = noise_covered(shown, redrawn=bool(explanation.board.test_per_train))
        yield f"Differences are paired by seed, and bold where the {LEVEL:.0%} interval excludes zero (Holm). {noise}"


def _difference(explanation: Explanation, test: Difference) -> str:
    if test.tied and not test.mean:
        return "0"
    mean = _number(explanation, test.mean, sign="+")
    if test.interval is None:
        return mean
    low, high = (_number(explanation, end, sign="+") for end in test.interval)
    return f"{mean} ({low} to {high})"


def _sizes(explanation: Explanation, number: int) -> Iterator[Part]:
    yield Heading("The score against the number of members", 3)
    yield (
        f"Each point is the plain mean of that many stored members, averaged over the seeds and up to {MOST_SUBSETS} "
        "choices of them. Members that were trained together may do worse apart than a smaller ensemble would."
    )
    description = "Each method's score against the number of its members"
    yield Illustration(f"{numbered('members', number)}.png", figures.sizes(explanation), description)


def _gates(explanation: Explanation) -> Iterator[Part]:
    yield Heading("What a gate adds, and what an oracle would", 3)
    if explanation.board.numeric:
        oracle = "The oracle takes the member that is nearest to each label."
    else:
        oracle = "The oracle weights each member by its probability of the true class."
    yield (
        "A gate is any other way to combine the members than their plain mean. "
        f"{oracle} It reads the labels, so it gains even where members differ by chance. No method can claim it."
    )
    for metric in explanation.metrics:
        yield gate_grid(explanation, metric)


def gate_grid(explanation: Explanation, metric: str) -> Grid:
    rows = []
    for method in explanation.ensembles:
        plain = method.scores("averaged", metric).mean
        own = method.scores("own", metric).mean
        oracle = method.scores("oracle", metric).mean
        gain = explanation.gate_gains[metric].get(method)
        gated = ["", "", ""]
        if gain:
            gated = [score(own, metric), with_interval(gain, metric), marked_verdict(gain, metric)]
        with_oracle = [score(oracle, metric), signed(oracle - plain, metric)]
        rows.append([method.name, score(plain, metric), *gated, *with_oracle])
    of_the_gate = ["gate", "gate − plain mean", "verdict"]
    grid = Grid([metric_title(metric), "plain mean", *of_the_gate, "oracle", "oracle − plain mean"], rows)
    if not explanation.gate_gains[metric]:
        for heading in of_the_gate:
            grid = grid.without(heading)
    return grid


def _routing(explanation: Explanation, number: int) -> Iterator[Part]:
    yield Heading("Where the gate sends each class", 3)
    yield (
        "Each seed has a column for each member, with its mean weight on the test rows of a class. A gate that routes "
        "by class gives dark and light columns within one row, in other places from row to row."
    )
    description = "Each member's mean weight for each class"
    yield Illustration(f"{numbered('gate', number)}.png", figures.routing(explanation), description)
    yield _weights_grid(explanation)


def _weights_grid(explanation: Explanation) -> Grid:
    methods = explanation.routed
    equal = [f"{1 / method.members:.3f}" for method in methods]
    spreads = [f"{method.scores('own', 'weight_sd').mean:.3f}" for method in methods]
    heaviest = [f"{np.nanmean(method.heaviest_weights):.3f}" for method in methods]
    rows = [
        ["equal weights", *equal],
        ["sd of a weight over the rows", *spreads],
        ["heaviest member of a class, mean", *heaviest],
    ]
    if len(explanation.classes) <= MOST_LISTED_CLASSES:
        for position, name in enumerate(explanation.classes):
            weights = [method.heaviest_weights[position] for method in methods]
            cells = ["" if np.isnan(weight) else f"{weight:.3f}" for weight in weights]
            rows.append([f"heaviest member for {name}", *cells])
    names = [method.name for method in methods]
    return Grid(["weight, mean over seeds", *names], rows)
