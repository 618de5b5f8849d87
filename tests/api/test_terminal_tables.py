import numpy as np
import pytest
from scored_runs import stored_run, summary_of

from rubricbeam.analysis.calibrate import calibrate
from rubricbeam.analysis.compare import compare
from rubricbeam.api.catalogue_table import catalogue_table, metric_page
from rubricbeam.api.tables import calibration_table, comparison_table, summary_table
from rubricbeam.api.terminal import wrapped
from rubricbeam.core.errors import ErrorKind, RowError
from rubricbeam.core.result import PASS_FAIL
from rubricbeam.metrics import catalogue


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def words(text):
    return " ".join(text.split())


def test_the_summary_has_figures_verdicts_errors_gates_and_cost():
    scores = {"match": {"old": [0] * 40, "new": [1] * 39 + [None]}}
    summary = summary_of(scores, PASS_FAIL, require=("match>=0.5",))
    summary["usage"] |= {"calls": 1200, "cost_usd": 1.5}
    text = words(summary_table(summary))
    for expected in (
        "match new 1.000 0.910 to 1.000 0.000 100.0% 39 1",
        summary["comparisons"][0]["sentence"],
        "1 unavailable, such as: row 39 timed out",
        "PASS match>=0.5 holds for new",
        summary["notes"][0],
        "1,200 calls",
        "$1.50. Status: incomplete.",
    ):
        assert expected in text


def test_users_text_cannot_drive_the_terminal():
    nasty = "\x1b[2J\x9b31m\u202e\r\nPASS"
    scores = {nasty: {"old": [1, 1], nasty: [1, RowError(ErrorKind.BAD_ROW, nasty)]}}
    text = summary_table(summary_of(scores, rows=[{nasty: nasty}] * 2, slice_by=(nasty,)))
    assert all(line.isprintable() and not line.startswith("PASS") for line in text.split("\n"))
    assert r"\x1b[2J" in text


def test_of_many_slices_those_that_got_worse_come_first(monkeypatch):
    rows = [{"topic": at // 30} for at in range(1500)]
    scores = {"m": {"old": [1] * 1500, "new": [1] * 270 + [0] * 30 + [1] * 1200}}
    monkeypatch.setenv("COLUMNS", "120")
    lines = summary_table(summary_of(scores, PASS_FAIL, rows, slice_by=("topic",))).splitlines()
    sliced = [words(line) for line in lines if line.startswith("topic=")]
    assert (len(sliced), sliced[0][:19]) == (40, "topic=9 m new worse")


def test_comparisons_and_calibrations_are_shown(tmp_path):
    rows = [{"human": at < 15 if at < 20 else None} for at in range(40)]
    a = stored_run(tmp_path / "monday", {"m": {"response": [0] * 40}}, PASS_FAIL, rows)
    b = stored_run(tmp_path / "tuesday", {"m": {"response": [1] * 40}}, PASS_FAIL, rows)
    assert "tuesday is better than monday on m" in comparison_table(compare(a, b))
    text = words(calibration_table(calibrate(b, "m", "human")))
    assert "on 20 rows: 15 agree" in text
    assert "accuracy 75.0% 53.1% to 88.8%" in text
    assert "corrected for the judge's bias 0.750" in text


def test_names_move_up_into_headings_when_a_table_is_too_wide():
    scores = {name: {"response": [0, 1] * 50} for name in ("multi_turn_safety", "exact_match")}
    assert summary_table(summary_of(scores, PASS_FAIL)).splitlines()[:4] == [
        "  metric              mean    95% interval  stdev  pass rate  scored  errors",
        "response",
        "  multi_turn_safety  0.500  0.404 to 0.596  0.503      50.0%     100       0",
        "  exact_match        0.500  0.404 to 0.596  0.503      50.0%     100       0",
    ]


@pytest.mark.parametrize("columns", [60, 80, 100])
def test_a_narrow_terminal_loses_no_name_and_no_figure(columns, monkeypatch):
    random = np.random.default_rng(0)
    metrics = "pairwise_question_answering_quality", "bleu"
    candidates = "baseline_model_response", "a_checkpoint_with_a_name_of_fifty_characters_or_so"
    scores = {m: {c: 1.0 * (random.random(30_000) < 0.5) for c in candidates} for m in metrics}
    rows = [{"topic": "billing and refunds"}, {"topic": "x"}] * 15_000
    summary = summary_of(scores, PASS_FAIL, rows, 30_000, slice_by=("topic",))
    monkeypatch.setenv("COLUMNS", "300")
    wide = summary_table(summary)
    monkeypatch.setenv("COLUMNS", str(columns))
    narrow = summary_table(summary)
    assert max(map(len, narrow.splitlines())) <= columns < max(map(len, wide.splitlines()))
    assert all(name in narrow for name in (*metrics, *candidates, "topic=billing and refunds"))
    figures = [sorted(w for w in text.split() if w[-1] in "0123456789%") for text in (narrow, wide)]
    assert figures[0] == figures[1]


def test_the_catalogue_fits_eighty_columns():
    pages = [catalogue_table(), *(metric_page(metric.id) for metric in catalogue.METRICS)]
    assert max(len(line) for page in pages for line in page.splitlines()) <= 80
    assert "final_response_match_v2 0 or 1 5 prompt*, response*, reference" in words(pages[0])
    assert "0 is best for verbosity and metricx" in pages[0]


def test_wide_characters_count_twice_where_prose_is_wrapped(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    word = "新しいモデルの回答"  # 18 columns
    assert wrapped(f"{word} {word} is {word}") == [f"{word} {word} is", f"  {word}"]
