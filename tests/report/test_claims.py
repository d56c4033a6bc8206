"""From records to one answer for each claim."""

import csv
import io

import numpy as np
import pytest
from scipy import stats

from ensembles.experiments.records import Records
from ensembles.report.statistics import Difference
from ensembles.report.tables import verdicts
from ensembles.report.tables.answer import opening_lines
from ensembles.report.tables.claims import POSITIVE_CONTROL, comparisons
from ensembles.report.tables.needs import needs, seeds_to_settle
from ensembles.report.tables.pooling import subjects
from tests.report.made_up import cifar, entries, higgs, sheet


def judged(*tables):
    (subject,) = subjects(tables)
    return verdicts.pooled_verdicts(subject)


def named(found, ending):
    (verdict,) = (verdict for verdict in found if verdict.claim.main and verdict.name.endswith(ending))
    return verdict


def opening(*tables):
    return ["".join(line.pieces).strip() for line in opening_lines(subjects(tables))]


@pytest.mark.parametrize(
    ("scores", "redrawn", "outcome", "margin"),
    [
        ([0.75, 0.76, 0.77], False, "supported", 4.3027 / 3**0.5),
        ([0.75, 0.76, 0.77], True, "supported", 4.3027),  # 1/3 + 200/300 is 1.
        ([0.72, 0.73, 0.74], True, "cannot tell", 4.3027),
        ([0.65, 0.66, 0.67], False, "contradicted", 4.3027 / 3**0.5),
        ([0.6995, 0.7, 0.7005], False, "published effect excluded", 0.05 * 4.3027 / 3**0.5),
    ],
)
def test_verdicts(records, scores, redrawn, outcome, margin):
    records.update(higgs("deep_ensemble", [0.7] * 3, redrawn=redrawn) + higgs("best", scores, redrawn=redrawn))
    verdict = judged(sheet("sane_table1", records))[0]
    assert (verdict.effect, verdict.outcome, verdict.reduced) == (0.38, outcome, False)
    assert verdict.difference.interval[1] - verdict.difference.mean == pytest.approx(margin, abs=1e-3)


def test_runs_on_other_data_are_not_compared(records):
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("best", [0.8] * 3, fingerprint="other"))
    assert judged(sheet("sane_table1", records))[0].outcome == "other data"


def test_tied_differences_exclude_no_published_effect(records):
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("best", [0.7001] * 3))
    assert judged(sheet("sane_table1", records))[0].outcome == "cannot tell"


def test_a_claim_spans_tables_and_budgets_and_pools_as_welch_would(records, tmp_path):
    """The mean of two differences is half of Welch's difference between the one and the other's negative."""
    on_higgs, on_cifar = np.array([1.0, 2.5, 2.0, 0.5]), np.array([4.0, 3.0, 8.0])
    records.update(higgs("deep_ensemble", [0.7] * 4) + higgs("best", 0.7 + on_higgs / 100))
    reduced = Records(tmp_path / "cpu/records")
    images = cifar(reduced, deep_ensemble=[0.5] * 3, best=0.5 + on_cifar / 100)
    verdict = judged(sheet("sane_table1", records), sheet("sane_table2", records), images)[0]
    welch = stats.ttest_ind(on_higgs, -on_cifar, equal_var=False)
    assert verdict.name == "Pooled over HIGGS and CIFAR-10: SANE, best reading − Random ensemble"
    assert verdict.difference.interval == pytest.approx([end / 2 for end in welch.confidence_interval()])
    assert verdict.difference.p == pytest.approx(welch.pvalue)
    assert verdict.effect == pytest.approx(((79.22 - 78.84) + (95.04 - 93.80)) / 2)


def test_seeds_beyond_the_planned_ones_stay_out_of_a_claim(records):
    images = cifar(records, deep_ensemble=[0.5] * 6, best=[0.51, 0.52, 0.53, 0.52, 0.52, 0.99])
    found = judged(images)[0].difference
    assert (found.n, found.mean) == (5, pytest.approx(2))


def test_several_networks_on_one_data_set_give_one_difference(records):
    for backbone, gains in (("tfm_glove", [0.01, 0.02, 0.03]), ("tfm_bert", [0.03, 0.06, 0.03])):
        key = f"backbone={backbone} dataset=imdb method="
        records.update(entries(f"{key}single", [0.5] * 3))
        for sampling in ("", " method.sampling=normal"):
            records.update(entries(f"{key}single_ens{sampling}", [0.5 + gain for gain in gains]))
    verdict = judged(sheet("singleens_table1", records))[0]
    assert verdict.difference.interval == pytest.approx(stats.ttest_1samp([2, 4, 3], 0).confidence_interval())
    assert verdict.effect == pytest.approx((0.27 + 0.92) / 2)


@pytest.mark.parametrize(
    ("ensemble", "control", "outcome"),
    [
        ({}, "not run", "cannot test"),
        ({"deep_ensemble": [0.49, 0.5, 0.52]}, "cannot tell", "cannot test"),
        ({"deep_ensemble": [0.40, 0.41, 0.42]}, "contradicted", "cannot test"),
        ({"deep_ensemble": [0.55, 0.56, 0.57]}, "supported", "contradicted"),
    ],
)
def test_a_reduced_recipe_contradicts_a_claim_only_after_passing_its_control(records, ensemble, control, outcome):
    found = judged(cifar(records, single=[0.5] * 3, best=[0.30, 0.31, 0.32], **ensemble))
    assert named(found, "best reading − Single model").outcome == outcome
    assert (found[-1].claim, found[-1].outcome, found[-1].is_added) == (POSITIVE_CONTROL, control, True)


def test_each_reading_meets_the_stacking_of_the_same_reading(records):
    places = [each.place for each in comparisons(sheet("sane_table1", records)) if "Stacking" in each.place]
    assert [place.removeprefix("HIGGS AUC: ") for place in places if "HIGGS AUC" in place] == [
        "SANE, as printed − Stacking",
        "SANE, best reading − Stacking, best reading",
    ]


def test_claims_csv_has_the_pooled_line_and_the_data_sets_own_with_its_plain_p(records):
    records.update(higgs("best", [0.72, 0.73, 0.74]) + higgs("tabnet", [0.7] * 3))
    pooled, own = csv.DictReader(io.StringIO(verdicts.as_csv(subjects([sheet("sane_table1", records)]))))
    assert " ".join(own) == "budget table claim comparison published ours low high n p verdict needs"
    assert pooled["comparison"] == "Pooled over HIGGS: SANE, best reading − TabNet (seed noise only)"
    assert (own["table"], own["published"], own["ours"], own["n"]) == ("sane_table1", "0.38", "3", "3")
    assert float(own["p"]) == pytest.approx(stats.ttest_1samp([2, 3, 4], 0).pvalue, rel=1e-4)
    assert own["verdict"] == "supported"


def test_the_seeds_that_would_settle_a_line_are_those_of_a_power_analysis():
    """Cohen's tables ask for 34 pairs to find half a standard deviation with a chance of 80%."""
    measured = Difference(0.25, 4, (-1.34, 1.84), error=1 / 4**0.5, freedom=3)
    assert 64 <= seeds_to_settle([measured], 0.5) <= 72  # The interval must also fit between 0 and the effect.
    at_zero = Difference(0.0, 4, (-1.59, 1.59), error=1 / 4**0.5, freedom=3)
    assert 34 <= seeds_to_settle([at_zero], 0.5) <= 37
    assert needs([at_zero], [3600], 0.5).endswith("hours more) to tell the published effect from zero")


@pytest.mark.parametrize(("hours", "said"), [(0.5, "under 1 hour"), (1.02, "1 hour"), (1.5, "1.5 hours")])
def test_the_time_that_a_line_needs_is_rounded_and_counted_in_good_english(hours, said):
    at_zero = Difference(0.0, 4, (-1.59, 1.59), error=1 / 4**0.5, freedom=3)
    added_seeds = seeds_to_settle([at_zero], 0.5) - 4
    assert f"({said} more)" in needs([at_zero], [3600 * hours / added_seeds], 0.5)


def test_no_number_of_seeds_settles_an_effect_below_the_noise_of_the_test_rows():
    measured = Difference(0.1, 5, (-1, 1.2), error=0.5, freedom=10, floor=0.2)
    assert needs([measured], [1], 0.4).startswith("no number of seeds can")


@pytest.mark.parametrize(
    ("best", "said"),
    [
        ([0.75, 0.76, 0.77], "yes. +6.00 points on HIGGS (95% interval +3.52 to +8.48); published: +0.38."),
        ([0.65, 0.70, 0.77], "too close to tell. +0.67 points"),
        ([0.63, 0.64, 0.65], "no, the reverse. −6.00 points"),
        ([0.75], "open, with too few runs so far. +5.00 points on HIGGS; published: +0.38."),
    ],
)
def test_the_answer_follows_from_the_best_readings_records(records, best, said):
    records.update(higgs("deep_ensemble", [0.7] * 3) + higgs("best", best) + higgs("sane", [0.1, 0.2, 0.15]))
    assert opening(sheet("sane_table1", records))[0].startswith(f"SANE beats the deep ensemble: {said}")


def test_the_last_line_of_the_answer_names_what_is_reduced_and_what_is_missing(records):
    images = cifar(records, single=[0.5] * 5, deep_ensemble=[0.55] * 5, best=[0.6, 0.61, 0.62, 0.63])
    scale = opening(images)[-1]
    assert scale.startswith("Scale. CIFAR-10 ran with smaller networks or less data")
    assert f"lack {2 * 3 * 5} planned runs" in scale  # Records without parts are to be trained again.

    stored = [record for by_seed in records.stored.values() for record in by_seed.values()]
    for record in stored:
        record["parts"] = {"test": {"accuracy": [record["scores"]["test"]["accuracy"]] * 20}}
    records.update(stored)
    scale = opening(sheet("sane_table2", records, "cpu"))[-1]
    assert f"lack {1 + 3 * 5} planned runs" in scale  # One seed here, and three methods on CIFAR-100.


def test_a_claim_says_where_its_missing_runs_are(records, tmp_path):
    images = cifar(records, deep_ensemble=[0.55] * 5, best=[0.6, 0.61, 0.62, 0.63, 0.64])
    tables = sheet("sane_table1", Records(tmp_path / "empty"))
    count, places = judged(tables, images)[0].needs.split(": ")
    # Two methods lack 10 seeds on each table, and 5 on each set of images, since records without parts do not count.
    assert count == f"its {2 * (10 + 10 + 5 + 5)} missing runs"
    assert places == "HIGGS and Blastchar at the paper budget; CIFAR-10 and CIFAR-100 at the cpu budget"
