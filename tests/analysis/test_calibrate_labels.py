import numpy as np
import pytest
from scipy import stats
from scored_runs import stored_run

from rubricbeam.analysis.calibrate import calibrate
from rubricbeam.core.errors import UsageError
from rubricbeam.core.result import PASS_FAIL, UNBOUNDED, UNIT, Result, Scale, Verdict
from rubricbeam.core.rubric import Rubric

approx = pytest.approx


@pytest.fixture
def calibrated(tmp_path):
    def run(scores, labels, scale=UNIT, threshold=None, **options):
        rows = [{"human": label, "user": at // 10} for at, label in enumerate(labels)]
        folder = stored_run(tmp_path, {"m_v1": {"new": scores}}, scale, rows, 64, **options)
        return calibrate(folder, "M", "human", threshold=threshold)

    return run


@pytest.mark.parametrize(
    "words", [(False, True), ("no", " Yes"), (0, 1), ("0", "1.0"), ("FALSE", "pass")]
)
def test_pass_fail_agreement(calibrated, words):
    labels = [words[at] for at in [1] * 40 + [0] * 10] + ["", None, words[1]]
    result = calibrated([1] * 36 + [0] * 4 + [1] * 3 + [0] * 7 + [1, 1, None], labels, UNBOUNDED)
    assert (result["n"], result["agreed"], result["unscored"]) == (50, 43, 1)
    assert result["confusion"] == {"classes": ["fail", "pass"], "counts": [[7, 3], [4, 36]]}
    assert result["accuracy_ci95"] == approx(stats.binomtest(43, 50).proportion_ci(method="wilson"))
    assert result["balanced_accuracy"] == approx(0.8)
    assert result["balanced_accuracy_ci95"] == approx([0.635, 0.901], abs=0.002)
    assert result["kappa"] == approx((0.86 - 0.668) / (1 - 0.668))


def test_labels_of_one_class_have_no_balanced_accuracy(calibrated):
    result = calibrated([1, 1, 1], [True] * 3, PASS_FAIL)
    assert (result["accuracy"], result["balanced_accuracy"], result["kappa"]) == (1, None, None)


def test_numbers_get_rank_correlation(calibrated):
    draw = np.random.default_rng(0)
    scores = draw.random(80).round(1)
    labels = (scores * 50 + draw.normal(0, 15, 80)).round()
    result = calibrated(scores, [str(label) for label in labels])
    assert result["spearman"] == approx(stats.spearmanr(scores, labels).statistic)
    assert result["pearson"] == approx(stats.pearsonr(scores, labels).statistic)
    assert result["spearman_ci95"][0] < result["spearman"] < result["spearman_ci95"][1]
    assert result["accuracy"] is None


def test_ratings_get_a_table_of_grades_or_a_threshold(calibrated):
    ratings = [1, 3, 5, 5], [1, 4, 5, 4], Scale(1, 5)
    assert calibrated(*ratings)["confusion"]["classes"] == ["1", "3", "4", "5"]
    assert calibrated(*ratings)["accuracy"] == 0.5
    assert calibrated(*ratings, threshold=4)["accuracy"] == 0.75


def test_a_threshold_follows_the_metrics_direction(calibrated):
    scores, labels = np.array([1, 2, 6, 4, 20]), np.array([True, True, True, False, False])
    result = calibrated(scores, labels.tolist(), Scale(0, 25, best="low"), threshold=2)
    assert result["confusion"]["counts"] == [[2, 0], [1, 2]]
    assert result["auc"] == approx(stats.mannwhitneyu(scores[~labels], scores[labels])[0] / 6)


def test_a_pairwise_tie_counts_half(calibrated):
    labels = ["CANDIDATE", "baseline", "CANDIDATE", "TIE", "old"]
    result = calibrated([1, 0, 0.5, 0.5, 1], labels, against="old")
    assert (result["accuracy"], result["agreed"]) == (0.7, 3)
    assert result["confusion"]["counts"] == [[1, 0, 1], [0, 1, 0], [0, 1, 1]]


def judged(*passed):
    verdicts = (Verdict(Rubric(f"r{at}", f"Rule {at}"), ok) for at, ok in enumerate(passed, 1))
    return Result(sum(passed) / len(passed), verdicts=tuple(verdicts))


def test_labels_for_each_rubric(calibrated):
    labels = [[True, False], {"r2": "no", "r1": "no"}, '{"Rule 2": true}', "[1, 1]", None, []]
    result = calibrated([judged(True, False)] * 6, labels)
    assert (result["unit"], result["n"], result["agreed"]) == ("verdict", 7, 4)
    assert result["human"]["mean"] == 0.5


def test_a_rows_verdicts_are_not_taken_as_independent(calibrated):
    labels = [[at % 5 > 0] * 8 for at in range(50)]
    low, high = calibrated([judged(*[True] * 8)] * 50, labels)["accuracy_ci95"]
    assert [low, high] == approx(stats.binomtest(40, 50).proportion_ci(method="wilson"), abs=0.01)


def test_the_corrected_mean_removes_a_lenient_judges_bias(calibrated):
    draw = np.random.default_rng(1)
    truth = draw.random(3000) < 0.6
    scores = (truth | (draw.random(3000) < 0.25)).astype(float)
    result = calibrated(scores, truth[:300].tolist() + [None] * 2700, PASS_FAIL)
    known, labels, others = scores[:300], truth[:300], scores[300:]
    weight = np.cov(known, labels, ddof=0)[0, 1] / ((1 + 300 / 2700) * scores.var(ddof=1))
    corrected = result["corrected"]
    assert corrected["mean"] == approx(weight * others.mean() + (labels - weight * known).mean())
    assert corrected["ci95"][0] < 0.6 < corrected["ci95"][1] < result["judge"]["ci95"][0]
    assert np.ptp(corrected["ci95"]) < 0.75 * np.ptp(result["human"]["ci95"])
    assert len(result["notes"]) == 1


def test_labels_picked_by_score_are_pointed_out(calibrated):
    result = calibrated([0] * 40 + [1] * 200, [False] * 39 + [True] + [None] * 200, PASS_FAIL)
    assert "do not look" in result["notes"][-1]


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("maybe", "row '0': 'maybe' is neither"),
        ([True], "1 labels for 2 rubrics"),
        ({"r9": True}, "rubric 'r9'"),
        ([3, 1], "pass or fail"),
        ("", "No row has both"),
    ],
)
def test_unreadable_labels_are_refused(calibrated, label, message):
    with pytest.raises(UsageError, match=message):
        calibrated([judged(True, False)], [label])


def test_the_column_and_the_candidate_must_be_named_rightly(tmp_path):
    folder = stored_run(tmp_path, {"m": {"old": [0], "new": [1]}}, rows=[{"human": True}])
    assert calibrate(folder, "m", "human", candidate="new")["accuracy"] == 1
    with pytest.raises(UsageError, match="old, new"):
        calibrate(folder, "m", "human")
    with pytest.raises(UsageError, match="Did you mean 'human'"):
        calibrate(folder, "m", "humans", candidate="old")


def test_the_column_and_the_candidate_may_be_spelled_loosely(tmp_path):
    rows = [{"Human Label": True}, {"humanLabel": False}]
    folder = stored_run(tmp_path, {"m": {"old": [0, 1], "New Model": [1, 0]}}, rows=rows)
    result = calibrate(folder, "m", "human_label", candidate="new_model")
    assert (result["candidate"], result["n"], result["accuracy"]) == ("New Model", 2, 1)
