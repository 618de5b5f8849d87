import asyncio
import csv
import random
import statistics

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from running import judged_by, results_of, rubricbeam, sample_rows, summary_of, write_jsonl

from rubricbeam.analysis.run_folder import RunFolder
from rubricbeam.core.case import Batch, Cases
from rubricbeam.metrics import catalogue
from rubricbeam.pipelines import scoring


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("batch_rows", [1, 7, 4096])
def test_the_pipeline_equals_direct_computation_at_any_batch_size(batch_rows, monkeypatch, fake):
    monkeypatch.setattr(scoring, "batch_rows", lambda *_: batch_rows)
    draw = random.Random(batch_rows)
    words = ["tide", "Tide,", "moon", "pier.", "\n", "七", "7", "niño"]
    rows = sample_rows(23)
    for row in rows:
        row |= {c: " ".join(draw.choices(words, k=draw.randrange(12))) for c in ("old", "new")}
        row["reference"] += " ".join(draw.choices(words, k=9))
    write_jsonl("a.jsonl", rows[:9])
    write_jsonl("b.jsonl", rows[9:])
    names = ["bleu", "rouge_2", "rouge_l_sum", "exact_match", "general_quality_v1"]

    options = ["--metrics", ",".join(names), "--candidates", "old,new", *judged_by(fake)]
    assert rubricbeam("evaluate", "a.jsonl", "b.jsonl", *options, "--output", "run").status == 0

    results = results_of("run")
    entries = summary_of("run")["metrics"]
    assert len(entries) == 10
    for entry in entries:
        metric, cases = (
            catalogue.find(entry["metric"]),
            Cases.of(Batch(0, rows), entry["candidate"]),
        )
        if entry["metric"] == "general_quality_v1":
            each = lambda judge: asyncio.gather(*(metric.score(c, judge) for c in cases))  # noqa: B023, E731
            expected = [result.score for result in fake.run(each)]
        else:
            scores = metric.score_batch(cases)
            expected = list(scores.values)
            assert entry.get("corpus_score") == metric.totals(scores.tallies).get("corpus_score")
        mine = [
            r for r in results if (r["metric"], r["candidate"]) == (metric.name, cases[0].candidate)
        ]
        assert [(r["row"], r["id"]) for r in mine] == [(n, f"q{n}") for n in range(23)]
        assert [r["score"] for r in mine] == pytest.approx(expected)
        assert entry["mean"] == pytest.approx(statistics.mean(expected))
        assert entry["stdev"] == pytest.approx(statistics.stdev(expected))


def test_json_lines_csv_and_parquet_give_the_same_results():
    rows = sample_rows(5)
    write_jsonl("rows.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), "rows.parquet")
    with open("rows.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    for kind in ("jsonl", "csv", "parquet"):
        rubricbeam("evaluate", f"rows.{kind}", "--metrics", "exact_match", "--output", kind)
        assert [result["score"] for result in results_of(kind)] == [0, 1, 1, 0, 1]


@pytest.mark.parametrize("protocol", ["openai", "gemini"])
def test_calls_are_paid_for_once(protocol, fake):
    rows = sample_rows(10)
    write_jsonl("rows.jsonl", rows)
    write_jsonl("next.jsonl", [row | {"new": f"Later, says {row['id']}."} for row in rows])

    def calls_a_row(data, candidates, folder, *more):
        before = len(fake.calls)
        options = ["--candidates", candidates, "--output", folder, *judged_by(fake, protocol)]
        assert rubricbeam("evaluate", data, *options, *more).status == 0
        assert summary_of(folder)["usage"]["calls"] == len(fake.calls) - before
        return (len(fake.calls) - before) / len(rows)

    assert calls_a_row("rows.jsonl", "new", "alone", "--cache", "none") == 4
    assert calls_a_row("rows.jsonl", "old,new", "today") == 7
    assert calls_a_row("next.jsonl", "old,new", "tomorrow") == 3
    assert calls_a_row("rows.jsonl", "old,new", "again") == 0
    assert results_of("again") == results_of("today")


def test_all_candidates_face_the_same_rubrics_written_without_sight_of_them(fake):
    write_jsonl("rows.jsonl", sample_rows(3))
    rubricbeam("evaluate", "rows.jsonl", "--candidates=old,new", "--output=run", *judged_by(fake))
    rubrics = [[v["rubric"] for v in result["verdicts"]] for result in results_of("run")]
    assert rubrics[0::2] == rubrics[1::2]
    assert rubrics[0] != rubrics[2]
    writing = [call.text for call in fake.calls if not call.questions]
    assert len(writing) == 3
    assert not any("north pier" in text or "some point" in text for text in writing)


def test_a_bad_row_is_an_error_naming_file_and_line_and_the_rest_is_scored(fake):
    rows = sample_rows(4)
    rows[3]["response"] = None
    write_jsonl("rows.jsonl", rows)
    with open("rows.jsonl", "a") as file:
        file.write('{"prompt": "cut off\n')
    options = ["--metrics", "bleu,general_quality", "--output", "run", *judged_by(fake)]

    assert rubricbeam("evaluate", "rows.jsonl", *options).status == 3

    results = results_of("run")
    assert [r["error"] for r in results] == [None] * 6 + ["missing_field"] * 2 + ["bad_row"] * 2
    assert [r["score"] is None for r in results] == [False] * 6 + [True] * 4
    assert "rows.jsonl, line 4" in results[6]["message"]
    assert "rows.jsonl, line 5" in results[9]["message"]
    assert len(fake.calls) == 3 * 4
    assert rubricbeam("evaluate", "rows.jsonl", *options, "--max-error-rate", "0.5").status == 0


def test_limit_takes_the_first_rows_across_files():
    rows = sample_rows(9)
    write_jsonl("a.jsonl", rows[:3])
    write_jsonl("b.jsonl", rows[3:])
    rubricbeam("evaluate", "*.jsonl", "--metrics=bleu", "--limit=5", "--output=run")
    assert [result["id"] for result in results_of("run")] == ["q0", "q1", "q2", "q3", "q4"]
    assert summary_of("run")["rows"] == 5


def test_a_pairwise_metric_scores_against_the_first_candidate(fake):
    write_jsonl("rows.jsonl", sample_rows(3))
    options = ["--metrics=pairwise_fluency", "--output=run", *judged_by(fake)]
    assert "compares two responses" in rubricbeam("evaluate", "rows.jsonl", *options).err
    assert rubricbeam("evaluate", "rows.jsonl", *options, "--candidates=old,new").status == 0
    assert {result["candidate"] for result in results_of("run")} == {"new"}
    assert summary_of("run")["comparisons"][0]["baseline"] == "old"


def test_a_gate_sets_the_exit_status():
    write_jsonl("rows.jsonl", sample_rows(6))
    command = ["evaluate", "rows.jsonl", "--metrics=exact_match", "--output=run"]
    assert rubricbeam(*command, "--require", "exact_match>=0.7").status == 1
    assert rubricbeam("report", "run").status == 1
    assert rubricbeam(*command, "--require", "exact_match>=0.6").status == 0
    assert rubricbeam("report", "run").status == 0
    assert rubricbeam("report", "run", "--require", "exact_match>=0.9").status == 1


def test_an_estimate_calls_nothing_and_writes_nothing(fake, tmp_path):
    write_jsonl("rows.jsonl", sample_rows(500))
    ended = rubricbeam("evaluate", "rows.jsonl", "--estimate", "--output=run", *judged_by(fake))
    assert "2,000" in ended.out
    assert "3,000" in ended.out
    assert not fake.calls
    assert not (tmp_path / "run").exists()


def test_one_stuck_call_does_not_hold_up_the_other_rows(fake):
    write_jsonl("rows.jsonl", sample_rows(1500))
    seen_while_stuck = []

    def fault(call):
        if "ferry 0 leave" in call.text:
            seen_while_stuck.append(len(fake.calls))
            return "hang" if len(seen_while_stuck) == 1 else None
        return None

    fake.fault = fault
    options = ["--metrics=fluency", "--judge_timeout=6", "--output=run", *judged_by(fake)]
    assert rubricbeam("evaluate", "rows.jsonl", *options).status == 0
    assert seen_while_stuck[1] > 1000


@pytest.mark.parametrize(
    ("rows", "files", "more", "batch_rows"),
    [(300, 1, [], 64), (4000, 1, [], 125), (3000, 3, [], 256), (9000, 1, ["--limit=3200"], 100)],
)
def test_judged_batches_grow_with_the_run(rows, files, more, batch_rows, fake):
    for number in range(files):
        write_jsonl(f"rows-{number}.jsonl", sample_rows(rows))
    fake.fault = lambda call: 401  # the run need not get far
    command = ["evaluate", "rows-*.jsonl", "--metrics=fluency", "--output=run", *more]
    assert rubricbeam(*command, *judged_by(fake)).status == 3
    assert RunFolder("run").manifest().batch_rows == batch_rows
    assert summary_of("run")["rows"] == (3200 if more else rows * files)
