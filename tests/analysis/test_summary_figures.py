import math
import pickle
import random

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scored_runs import scored_run, summary_of

from rubricbeam.analysis.groups import MOST_SLICES, MOST_VALUES
from rubricbeam.analysis.layout import Layout
from rubricbeam.analysis.summary import summarize
from rubricbeam.analysis.sums import add_up, sum_batch
from rubricbeam.analysis.verdicts import holm
from rubricbeam.core.judge import Usage
from rubricbeam.core.result import PASS_FAIL, UNBOUNDED, UNIT, Result, Scale, Verdict
from rubricbeam.core.rubric import Rubric

approx = pytest.approx


def entry_of(scores, *args, **options):
    return summary_of({"m": {"new": scores}}, *args, **options)["metrics"][0]


def comparison_of(old, new, *args, **options):
    return summary_of({"m": {"old": old, "new": new}}, *args, **options)["comparisons"][0]


def leaves(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}
    return {path: value}


@pytest.mark.parametrize("batch_rows", [1, 7, 1000])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_open_scores_equal_scipy_even_far_from_zero(batch_rows, offset):
    old, new = np.random.default_rng(1).normal(offset, 1, (2, 60))
    summary = summary_of({"m": {"old": old, "new": new}}, UNBOUNDED, batch_rows=batch_rows)
    entry, comparison = summary["metrics"][1], summary["comparisons"][0]
    assert entry["stdev"] == approx(new.std(ddof=1), rel=1e-6)
    assert entry["ci95"] == approx(stats.ttest_1samp(new, 0).confidence_interval(), abs=1e-6)
    paired = stats.ttest_rel(new, old)
    assert comparison["ci95"] == approx(paired.confidence_interval())
    assert comparison["p_value"] == approx(paired.pvalue)
    assert (comparison["wins"], comparison["losses"]) == (sum(new > old), sum(new < old))


@pytest.mark.parametrize("scale", [PASS_FAIL, UNIT, UNBOUNDED])
@pytest.mark.parametrize(("passed", "rows"), [(0, 10), (1, 1), (19, 20), (20, 20), (412, 1000)])
def test_scores_of_0_and_1_get_wilson_on_any_scale(scale, passed, rows):
    entry = entry_of(np.arange(rows) < passed, scale)
    assert entry["ci95"] == approx(stats.binomtest(passed, rows).proportion_ci(method="wilson"))
    counts = entry["histogram"]["counts"]
    assert (counts[0], counts[-1]) == (rows - passed, passed)
    assert entry["pass_rate"] == (None if scale == UNIT else approx(passed / rows))


def test_paired_pass_fail_has_mcnemars_test_and_its_score_interval():
    gains, losses, rows = 15, 6, 120
    old = np.arange(rows) < losses
    new = (np.arange(rows) >= losses) & (np.arange(rows) < losses + gains)
    comparison = comparison_of(old, new, PASS_FAIL)
    assert comparison["p_value"] == approx(stats.chisquare([gains, losses]).pvalue)
    for end in comparison["ci95"]:  # the likeliest cell rates, given the end, are just rejected
        down = np.linspace(1e-6, (1 - end) / 2 - 1e-6, 200_000)
        rates = np.array([down + end, down, 1 - 2 * down - end])
        counts = np.array([gains, losses, rows - gains - losses])
        likeliest = rates[:, np.argmax(counts @ np.log(rates))]
        assert stats.chisquare(counts, rows * likeliest).statistic == approx(1.96**2, rel=1e-3)


def test_many_smooth_scores_get_nearly_the_plain_t_interval():
    old, new = np.random.default_rng(2).beta(200, 20, (2, 2000))
    plain = stats.ttest_rel(new, old).confidence_interval()
    assert comparison_of(old, new)["ci95"] == approx(plain, abs=0.01 * (plain.high - plain.low))


def test_a_few_equal_scores_are_not_taken_for_certainty():
    assert entry_of([0.75] * 5)["ci95"][0] < 0.6
    assert not entry_of([0.75] * 5)["reliable"]
    assert comparison_of([0.5] * 3, [0.6] * 3)["verdict"] == "cannot_tell"
    assert comparison_of([5] * 3, [6] * 3, UNBOUNDED)["verdict"] == "cannot_tell"
    assert comparison_of([5] * 30, [6] * 30, UNBOUNDED)["verdict"] == "better"


def test_an_outlier_marks_an_open_interval_as_unreliable():
    scores = np.random.default_rng(3).normal(size=200)
    assert entry_of(scores, UNBOUNDED)["reliable"]
    assert not entry_of(np.append(scores, 100), UNBOUNDED)["reliable"]


def test_errors_stand_beside_the_mean():
    entry = entry_of([1, None, None, 0], batch_rows=2)
    assert (entry["mean"], entry["scored"], entry["errors"]) == (0.5, 2, {"unavailable": 2})
    assert entry["bounds"] == [0.25, 0.75]
    assert entry["error_examples"] == {"unavailable": "row 1 timed out"}


@pytest.mark.parametrize("scale", [UNIT, UNBOUNDED, Scale(1, 5), Scale(0, None)])
def test_the_summary_is_the_same_at_any_batch_size_and_order(scale):
    draw = np.random.default_rng(4)
    low, high = scale.low or 0, scale.high or 900
    old, new = draw.uniform(low, high, (2, 400)).tolist()
    old[5] = new[5] = new[77] = None
    rows = [{"topic": f"t{draw.integers(6)}", "user": int(draw.integers(60))} for _ in old]
    options = {"slice_by": ("topic",), "cluster_by": "user", "rows": rows, "scale": scale}
    expected = leaves(summary_of({"m": {"old": old, "new": new}}, **options))
    manifest, scored = scored_run({"m": {"old": old, "new": new}}, batch_rows=9, **options)
    random.Random(0).shuffle(scored)
    for _, part in scored:
        part.results = part.results.take(draw.permutation(len(part.results)))
    assert leaves(summarize(manifest, scored)) == approx(expected)


def test_equal_clusters_give_the_t_interval_of_their_means():
    draw = np.random.default_rng(5)
    scores = draw.normal(size=(12, 1)) + draw.normal(size=(12, 5))
    rows = [{"user": at % 12} for at in range(60)]
    entry = entry_of(scores.T.ravel(), UNBOUNDED, rows, batch_rows=7, cluster_by="user")
    assert entry["ci95"] == approx(stats.ttest_1samp(scores.mean(axis=1), 0).confidence_interval())
    assert (entry["clusters"], entry["reliable"]) == (12, False)


def test_rows_without_a_cluster_are_independent():
    scores = np.random.default_rng(6).normal(size=50)
    clustered = entry_of(scores, UNBOUNDED, batch_rows=10, cluster_by="user")
    assert clustered["ci95"] == approx(entry_of(scores, UNBOUNDED)["ci95"])


def test_one_cluster_gives_no_interval():
    rows = [{"user": "a"}] * 40
    comparison = comparison_of([0] * 40, [1] * 40, PASS_FAIL, rows, cluster_by="user")
    assert (comparison["ci95"], comparison["verdict"]) == (None, "cannot_tell")


def test_a_slice_has_the_figures_of_its_own_rows():
    draw = np.random.default_rng(7)
    old, new = draw.random((2, 300)).tolist()
    new[3] = None
    rows = [{"topic": "abc"[at % 3], "user": int(draw.integers(40))} for at in range(300)]
    both = {"m": {"old": old, "new": new}}
    whole = summary_of(both, UNIT, rows, 32, slice_by=("topic",), cluster_by="user")
    own = summary_of({"m": {"old": old[::3], "new": new[::3]}}, UNIT, rows[::3], cluster_by="user")
    piece = whole["slices"][0]
    assert (piece["column"], piece["value"], piece["rows"]) == ("topic", "a", 100)
    assert piece["metrics"][1]["errors"] == {"unavailable": 1}
    assert piece["metrics"][1]["ci95"] == approx(own["metrics"][1]["ci95"])
    assert piece["comparisons"][0]["ci95"] == approx(own["comparisons"][0]["ci95"])


def test_slice_values_may_be_tags_numbers_or_blank():
    cells = [["a", "b"], ["a"], 1, 1.0, "1", None, "", []]
    rows = [{"tags": cell} for cell in cells]
    slices = summary_of({"m": {"new": [1] * 8}}, UNIT, rows, slice_by=("tags",))["slices"]
    assert {s["value"]: s["rows"] for s in slices} == {"(none)": 3, "1": 3, "a": 2, "b": 1}


def test_only_the_largest_slices_are_kept():
    rows = [{"topic": value} for value in range(600) for _ in range(1 + (value < MOST_SLICES))]
    summary = summary_of({"m": {"new": np.ones(len(rows))}}, UNIT, rows, 64, slice_by=("topic",))
    assert {int(piece["value"]) for piece in summary["slices"]} == set(range(MOST_SLICES))
    assert "leaves out 550" in summary["notes"][0]


@pytest.mark.parametrize("batch_rows", [500, 5000])
@pytest.mark.parametrize("values", [MOST_VALUES + 1, 10 * MOST_VALUES])
def test_a_column_with_too_many_values_is_left_out(batch_rows, values):
    rows = [{"key": value} for value in range(values)]
    options = {"slice_by": ("key",), "cluster_by": "key"}
    summary = summary_of({"m": {"new": np.ones(values)}}, UNIT, rows, batch_rows, **options)
    assert summary["slices"] == []
    assert "too many to slice by" in summary["notes"][0]
    assert summary["metrics"][0]["clusters"] == values


def test_very_many_clusters_are_pooled_alike_at_any_batch_size():
    scores = np.random.default_rng(10).normal(size=140_000)
    rows = [{"key": at % len(scores)} for at in range(2 * len(scores))]
    small, large = (
        entry_of(np.tile(scores, 2), UNBOUNDED, rows, batch_rows, cluster_by="key")
        for batch_rows in (10_000, 300_000)
    )
    assert small["clusters"] == large["clusters"] < 20_000
    assert small["ci95"] == approx(large["ci95"])
    exact = stats.ttest_1samp(scores, 0).confidence_interval()
    assert np.ptp(small["ci95"]) == approx(exact.high - exact.low, rel=0.02)


def test_the_final_sums_do_not_grow_with_the_clusters():
    def size(count):
        rows = [{"key": at} for at in range(count)]
        manifest, scored = scored_run({"m": {"new": np.ones(count)}}, UNIT, rows, cluster_by="key")
        layout = Layout(manifest)
        return len(pickle.dumps(add_up(p for both in scored for p in sum_batch(layout, *both))))

    assert size(20_000) < size(200) + 100


@pytest.mark.parametrize("order", [[0, 1], [0, 1, 2, 2], [0, 0, 2], [1, 2]])
def test_a_lost_or_doubled_batch_fails_loudly(order):
    manifest, scored = scored_run({"m": {"new": np.ones(30)}}, batch_rows=10)
    with pytest.raises(RuntimeError, match="lost or counted twice"):
        summarize(manifest, [scored[at] for at in order])


def test_batches_of_a_run_of_unknown_size_may_share_row_numbers():
    manifest, [(batch, part)] = scored_run({"m": {"new": [0, 1]}}, cluster_by="user")
    batch.run_rows = None
    assert summarize(manifest, [(batch, part)] * 3)["metrics"][0]["clusters"] == 6


def test_a_part_that_lacks_a_result_is_refused():
    manifest, [(batch, part)] = scored_run({"m": {"new": [0, 1]}})
    part.results = part.results.take([0, 0])
    with pytest.raises(ValueError, match="one score or one error"):
        summarize(manifest, [(batch, part)])


@pytest.mark.parametrize(
    ("scale", "old", "new", "verdict"),
    [
        (UNIT, 0.2, 0.7, "better"),
        (UNIT, 0.7, 0.2, "worse"),
        (Scale(0, 25, best="low"), 9, 3, "better"),
        (Scale(-2, 2, best="zero"), -2, 1, "better"),
        (Scale(-2, 2, best="zero"), 0, -1, "worse"),
        (Scale(-2, 2, best="zero"), -1, 1, "cannot_tell"),
    ],
)
def test_the_verdict_follows_the_metrics_direction(scale, old, new, verdict):
    comparison = comparison_of([old] * 50, [new] * 50, scale)
    assert comparison["verdict"] == verdict
    assert comparison[{"better": "wins", "worse": "losses"}.get(verdict, "ties")] == 50


def test_a_pairwise_metric_is_held_against_a_tie():
    scores = [1] * 30 + [0.5] * 10 + [0] * 10
    [comparison] = summary_of({"m": {"new": scores}}, against="old")["comparisons"]
    assert (comparison["baseline"], comparison["verdict"]) == ("old", "better")
    assert [comparison[key] for key in ("wins", "ties", "losses")] == [30, 10, 10]
    assert comparison["difference"] == approx(0.2)
    assert comparison["p_value"] == approx(stats.chisquare([30, 10]).pvalue)


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])


def test_the_sentence_says_when_the_correction_withholds_a_verdict():
    old, new = np.arange(100) < 5, (np.arange(100) >= 5) & (np.arange(100) < 20)
    scores = {name: {"old": old, "new": old} for name in "bcd"} | {"a": {"old": old, "new": new}}
    comparison = summary_of(scores, PASS_FAIL)["comparisons"][-1]
    assert comparison["ci95"][0] > 0
    assert comparison["verdict"] == "cannot_tell"
    assert "not after correcting for 4 comparisons" in comparison["sentence"]


def test_the_sentence_warns_when_errors_could_overturn_it():
    old, new = [0.5] * 100, [0.6, 0.7] * 50
    assert "overturn" not in comparison_of(old, [None, *new[1:]])["sentence"]
    assert "30 rows left out" in comparison_of(old, [None] * 30 + new[30:])["sentence"]


def test_the_rows_needed_give_four_chances_in_five():
    noise = stats.zscore(np.random.default_rng(8).normal(size=100), ddof=1)
    comparison = comparison_of(np.full(100, 5.0), 5.1 + noise, UNBOUNDED)
    assert comparison["rows_needed"] == 790  # (1.96 + 0.84)² / 0.1², rounded up
    assert "about 790 rows" in comparison["sentence"]


@pytest.mark.parametrize(
    ("scale", "new"),
    [
        (PASS_FAIL, [1, 1]),
        (PASS_FAIL, [1, 0]),
        (PASS_FAIL, [1, 0, 0, 0, 1]),
        (UNIT, [0.05, 0.1, 0.15, 0.1, 0.1, 0.2]),
        (UNIT, [0.2] + [0] * 9),
    ],
)
def test_the_rows_needed_are_neither_too_few_nor_too_many(scale, new):
    needed = comparison_of([0] * len(new), new, scale)["rows_needed"]

    def power(count):
        runs = np.random.default_rng(0).choice(new, (100, count))
        return np.mean([comparison_of(run * 0, run, scale)["verdict"] == "better" for run in runs])

    assert power(needed) >= 0.75 > power(int(needed * 0.7))


SCORES = st.sampled_from([None, 0, 1]) | st.floats(0, 1)


@given(
    st.lists(st.tuples(SCORES, SCORES, st.integers(0, 4)), min_size=1, max_size=25),
    st.sampled_from([UNIT, UNBOUNDED, Scale(-1, 1, best="zero")]),
    st.sampled_from([None, "user"]),
)
def test_figures_never_contradict_each_other(cases, scale, cluster_by):
    old, new, users = zip(*cases, strict=True)
    rows = [{"user": user} for user in users]
    both = {"m": {"old": old, "new": new}}
    summary = summary_of(both, scale, rows, 4, cluster_by=cluster_by, slice_by=("user",))
    assert orjson.loads(orjson.dumps(summary)) == summary
    for piece in (summary, *summary["slices"]):
        for entry in piece["metrics"]:
            if entry["ci95"]:
                assert entry["ci95"][0] - 1e-12 <= entry["mean"] <= entry["ci95"][1] + 1e-12
        for entry in piece["comparisons"]:
            if entry["ci95"]:
                low, high = entry["ci95"]
                assert low - 1e-12 <= entry["difference"] <= high + 1e-12
                assert (entry["p_value"] < 0.05) == (low > 0 or high < 0)
    for entry in summary["metrics"]:
        assert sum((entry["histogram"] or {"counts": []})["counts"]) == entry["scored"]


@pytest.mark.parametrize("scores", [[1e308, -1e308, 1e308], [1e200, 3e200], [1e-320, 0, 3e-320]])
def test_extreme_scores_leave_no_nan(scores):
    summary = summary_of({"m": {"old": scores, "new": scores[::-1]}}, UNBOUNDED, batch_rows=1)
    assert all(math.isfinite(v) for v in leaves(summary).values() if isinstance(v, float))


def test_histograms_equal_numpys():
    scores = np.random.default_rng(9).normal(40, 30, 500)
    histogram = entry_of(scores, UNBOUNDED, batch_rows=3)["histogram"]
    assert histogram["counts"] == np.histogram(scores, histogram["edges"])[0].tolist()
    assert 12 <= len(histogram["counts"]) <= 24
    assert entry_of([1, 5, 5, 3.2], Scale(1, 5))["histogram"]["counts"] == [1, 0, 1, 0, 2]
    assert entry_of([at / 10 for at in range(11)])["histogram"]["counts"] == [1] * 9 + [2]


def judged(**passed):
    verdicts = tuple(Verdict(Rubric(kind, "A rubric", kind), ok) for kind, ok in passed.items())
    return Result(sum(passed.values()) / len(passed), verdicts=verdicts)


def test_rubric_types_that_fail_most_come_first():
    results = [judged(tone=True, form=False), None, judged(form=False), judged(tone=True)]
    entry = entry_of(results, batch_rows=3)
    assert entry["rubric_types"] == [
        {"type": "form", "checked": 2, "failed": 2},
        {"type": "tone", "checked": 2, "failed": 0},
    ]
    assert entry["pass_rate"] == approx(1 / 3)


def test_endless_rubric_types_are_folded():
    results = [judged(**{f"type {at}": False}) for at in range(900)]
    types = entry_of(results, batch_rows=50)["rubric_types"]
    assert types == entry_of(results)["rubric_types"]
    assert (len(types), sum(kind["failed"] for kind in types)) == (31, 900)


def test_usage_adds_up_and_mixed_versions_are_noted():
    manifest, scored = scored_run({"m": {"new": [1, 1]}}, batch_rows=1)
    for at, (_, part) in enumerate(scored):
        part.usage = Usage(calls=2, versions={"judge": [f"00{at}"]})
    summary = summarize(manifest, scored)
    assert summary["usage"]["calls"] == 4
    assert "(000, 001)" in summary["notes"][0]
