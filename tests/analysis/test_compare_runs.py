import dataclasses
import os

import numpy as np
import pytest
from scored_runs import stored_run, summary_of

from rubricbeam.analysis.compare import compare
from rubricbeam.core.errors import UsageError
from rubricbeam.core.result import UNIT, Result, Verdict
from rubricbeam.core.rubric import Rubric


def cases(ids, **more):
    return [{"id": f"q{id}", "prompt": f"Question {id}", "topic": id % 2, **more} for id in ids]


@pytest.fixture
def run(tmp_path):
    def store(name, scores, rows=None, **options):
        scores = scores if isinstance(scores, dict) else {"m": {"response": scores}}
        return stored_run(tmp_path / name, scores, UNIT, rows, 16, **options)

    return store


def test_shuffled_runs_compare_like_two_candidates_of_one_run(run):
    draw = np.random.default_rng(0)
    (old, new), order = draw.random((2, 90)).tolist(), draw.permutation(90).tolist()
    old[4] = None
    options = {"slice_by": ("topic",), "require": ("m.difference>=0",), "max_error_rate": 0.1}
    a, b = run("old", old, cases(range(90))), run("new", [new[at] for at in order], cases(order))
    result = compare(a, b, **options)
    expected = summary_of({"m": {"old": old, "new": new}}, UNIT, cases(range(90)), **options)
    assert (result["status"], result["gates"]) == ("gate_failed", expected["gates"])
    pieces = zip([result, *result["slices"]], [expected, *expected["slices"]], strict=True)
    for ours, theirs in pieces:
        assert ours["comparisons"][0]["sentence"] == theirs["comparisons"][0]["sentence"]
        assert ours["metrics"][0]["error_examples"] == theirs["metrics"][0]["error_examples"]
    assert result["notes"] == []


def test_only_rows_with_the_same_id_and_prompt_are_paired(run):
    rows = cases(range(2, 11))
    rows[0]["prompt"], rows[1]["context"] = "Another question", "New context"
    result = compare(run("a", [0] * 10, cases(range(10))), run("b", [1] * 9, rows))
    assert result["rows"] == result["comparisons"][0]["wins"] == 7
    assert result["notes"] == [
        "Left out: 2 rows of a missing from b.",
        "Left out: 1 row of b missing from a.",
        "Left out: 1 row with the same id but another prompt.",
        "The reference, context, history or rival response differs on 1 paired row.",
    ]


def test_numbered_rows_of_other_data_are_not_paired(run):
    a, b = run("a", [1], [{"source": "Guten Tag"}]), run("b", [1], [{"source": "Danke"}])
    with pytest.raises(UsageError, match="other prompts"):
        compare(a, b)


@pytest.mark.parametrize("side", [1, -1])
def test_duplicate_ids_are_refused(run, side):
    runs = run("a", [1] * 20, cases([*range(19), 3])), run("b", [1] * 20, cases(range(20)))
    with pytest.raises(UsageError, match="duplicate ids, such as 'q3'"):
        compare(*runs[::side])


def test_other_signatures_are_refused(run):
    a, b = run("a", [1]), run("b", [1])
    manifest = b.manifest()
    other = dataclasses.replace(manifest.metrics[0], signature="m|stemmer:true")
    b.write_json("run.json", dataclasses.replace(manifest, metrics=(other,)).to_json())
    with pytest.raises(UsageError, match="stemmer:true"):
        compare(a, b)


def test_another_server_of_the_judge_is_noted(run):
    a, b, c = (run(name, [1], identity={"server": name[0]}) for name in ("x1", "x2", "y"))
    assert compare(a, b)["notes"] == []
    assert compare(a, c)["notes"] == ["The judge ran at x, then at y: it may be another model."]


def test_other_rubrics_are_noted_but_not_other_sentences(run):
    def judged(id, *texts):
        return Result(1.0, verdicts=tuple(Verdict(Rubric(id, text), True) for text in texts))

    old = [judged("r1", "Short", "Kind"), judged("r1", "Short"), judged("s1", "It rains."), None]
    new = [judged("r1", "Kind", "Short"), judged("r1", "Long"), judged("s1", "No."), old[0]]
    notes = compare(run("a", old), run("b", new), max_error_rate=1)["notes"]
    assert [note[:41] for note in notes] == ["The rubrics of m differ on 1 paired row, "]


def test_candidates_pair_by_name(run):
    a = run("a", {"m": {"x": [0] * 30, "y": [1] * 30, "z": [1] * 30}})
    b = run("b", {name: {"y": [0] * 30, "x": [1] * 30} for name in ("extra", "m")})
    result = compare(a, b, require=["m>=0.5"])
    verdicts = [(e["baseline"], e["candidate"], e["verdict"]) for e in result["comparisons"]]
    assert verdicts == [("a/y", "b/y", "worse"), ("a/x", "b/x", "better")]
    assert [gate["candidate"] for gate in result["gates"]] == ["b/y", "b/x"]
    assert [note.split(": ")[1] for note in result["notes"]] == ["z.", "extra."]
    with pytest.raises(UsageError, match="paired by name"):
        compare(a, run("c", [1] * 30))


def test_clustered_runs_stay_clustered(run):
    a, b = (run(name, [1] * 8, cases(range(8)), cluster_by="topic") for name in "ab")
    assert compare(a, b)["metrics"][0]["clusters"] == 2


def test_a_mistyped_column_is_refused(run):
    a = run("a", [1], cases([1]))
    with pytest.raises(UsageError, match="Did you mean 'topic'"):
        compare(a, a, cluster_by="topics")


def test_a_run_that_lost_a_part_is_refused(run):
    a, b = run("a", [1] * 40), run("b", [1] * 40)
    os.remove(b.part_file(b.batch_ids()[1]))
    with pytest.raises(UsageError, match="results for 24 rows"):
        compare(a, b)


@pytest.mark.parametrize("name", ["topic", " TOPIC", "To-pic", "Meta.user_group"])
def test_columns_are_found_as_evaluate_finds_them(run, name):
    rows = [row | {"meta": {"User Group": row["topic"]}} for row in cases(range(9))]
    a = run("a", [1] * 9, rows)
    result = compare(a, a, slice_by=[name], cluster_by=name)
    assert [(piece["value"], piece["rows"]) for piece in result["slices"]] == [("0", 5), ("1", 4)]
    assert result["metrics"][0]["clusters"] == 2


def test_of_two_like_columns_the_exact_one_is_taken(run):
    a = run("a", [1] * 4, cases(range(4), Topic="x"))
    assert [piece["value"] for piece in compare(a, a, slice_by=["Topic"])["slices"]] == ["x"]
    with pytest.raises(UsageError, match="both 'topic' and 'Topic'"):
        compare(a, a, slice_by=["TOPIC"])


def test_candidates_pair_in_any_spelling(run):
    a = run("a", {"m": {"Model X": [0], "y": [1]}})
    b = run("b", {"m": {"Y": [1], "model_x": [1]}})
    pairs = [(e["baseline"], e["candidate"], e["wins"]) for e in compare(a, b)["comparisons"]]
    assert pairs == [("a/y", "b/Y", 0), ("a/Model X", "b/model_x", 1)]
