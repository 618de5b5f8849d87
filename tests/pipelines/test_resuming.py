import errno
import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from fake_judge import FakeJudge
from running import judged_by, results_of, rubricbeam, sample_rows, summary_of, write_jsonl

from rubricbeam import formats
from rubricbeam.analysis.run_folder import RunFolder
from rubricbeam.core.case import Batch
from rubricbeam.core.result import UNIT, MetricInfo, Result, Scores
from rubricbeam.core.storage import LocalStorage
from rubricbeam.pipelines import claim
from rubricbeam.transforms.part_files import remaining_work, store_results

BLEU = ["evaluate", "rows.jsonl", "--metrics=bleu", "--output=run"]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl("rows.jsonl", sample_rows(200))


@pytest.mark.parametrize(
    ("protocol", "how"),
    [("openai", signal.SIGKILL), ("gemini", signal.SIGKILL), ("openai", signal.SIGINT)],
)
def test_a_stopped_run_resumes_and_repeats_only_calls_in_flight(protocol, how, fake):
    command = ["evaluate", "rows.jsonl", "--metrics=fluency", *judged_by(fake, protocol)]
    rubricbeam(*command, "--output=clean", "--cache=none")
    fake.calls.clear()
    stuck = threading.Event()

    def hang_half_way(call):
        if len(answered) == 100:
            stuck.set()
            return "hang"
        answered.append(call.text)
        return None

    answered, fake.fault = [], hang_half_way
    first = [sys.executable, "-m", "rubricbeam", *command, "--output=run"]
    # Run as a shell's background job, pytest ignores Ctrl-C, and its children would too.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(first, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, inherited)
    try:
        assert stuck.wait(60)
        time.sleep(1)  # replies that are on their way count as in flight
        process.send_signal(how)
        complaint = process.communicate(timeout=30)[1]
    finally:
        process.kill()
    if how == signal.SIGINT:
        assert process.returncode == 3
        assert complaint.splitlines() == [
            "rubricbeam: Stopped. What was finished is kept: run the same command to go on."
        ]
    fake.fault = None

    assert rubricbeam(*command, "--output=run").status == 0
    assert results_of("run") == results_of("clean")
    times_asked = Counter(call.text for call in fake.calls)
    assert answered
    assert {times_asked[text] for text in answered} == {1}


def test_a_rerun_asks_again_only_for_transient_errors_and_keeps_the_rubrics(fake):
    def fault(call):
        if call.questions and "Ferry 5 leaves" in call.text:
            return "wrong_json"
        return "blocked" if "ferry 6 leave" in call.text else None

    command = ["evaluate", "rows.jsonl", "--limit=8", "--candidates=old,new", "--cache=none"]
    command += ["--metrics=general_quality,bleu", "--output=run", *judged_by(fake)]
    fake.fault = fault
    assert rubricbeam(*command).status == 3
    before = results_of("run")
    corpus_scores = [entry.get("corpus_score") for entry in summary_of("run")["metrics"]]
    assert Counter(r["error"] for r in before) == {None: 29, "bad_reply": 1, "blocked": 2}
    fake.fault = None
    fake.calls.clear()

    rubricbeam(*command)

    after = results_of("run")
    assert [bool(call.questions) for call in fake.calls] == [True] * 3
    (changed,) = [new for old, new in zip(before, after, strict=True) if old != new]
    (rival,) = [r for r in after if r["row"] == 5 and r["verdicts"] and r["candidate"] == "old"]
    assert [v["rubric"] for v in changed["verdicts"]] == [v["rubric"] for v in rival["verdicts"]]
    assert [entry.get("corpus_score") for entry in summary_of("run")["metrics"]] == corpus_scores


def test_a_wrong_key_stops_the_run_with_one_message_and_the_right_key_resumes_it(fake, monkeypatch):
    fake.key = "the-right-key"
    command = ["evaluate", "rows.jsonl", "--metrics=fluency,bleu", "--output=run", *judged_by(fake)]
    monkeypatch.setenv("RUBRICBEAM_JUDGE_KEY", "a-mistaken-key")
    ended = rubricbeam(*command)
    assert ended.status == 3
    assert "401" in ended.out
    assert [entry["errors"] for entry in summary_of("run")["metrics"]] == [{"not_run": 200}, {}]
    written = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"a-mistaken-key" not in written + ended.out.encode()
    monkeypatch.setenv("RUBRICBEAM_JUDGE_KEY", "the-right-key")
    assert rubricbeam(*command).status == 0


JOBS = {
    "evaluate": ["--metrics=fluency,bleu", "--output=run", "--judge=openai:default"],
    "rubrics": ["--output=run.jsonl", "--judge=openai:default"],
    "infer": ["--output=run.jsonl", "--model=openai:default"],
}


def at(url, job, *more):
    options = [*JOBS[job], "--limit=4", "--cache=none", f"--judge_url={url}"]
    return rubricbeam(job, "rows.jsonl", *options, *more)


def rejects_one_row(call):
    return 400 if "ferry 2 leave" in call.text else None


@pytest.mark.parametrize("job", JOBS)
def test_another_server_adds_to_a_run_only_if_the_model_is_said_to_have_moved(job, fake):
    with FakeJudge(fault=rejects_one_row) as first:
        assert at(f"{first.url}/v1", job).status == 3
        ended = at(fake.url, job)
    moved = "--model_moved" if job == "infer" else "--judge_moved"
    assert (ended.status, fake.calls) == (2, [])
    assert all(words in ended.err for words in (f"{first.url}/v1", fake.url, moved))
    assert at(fake.url, job, moved).status == 0
    assert len(fake.calls) == 1


@pytest.mark.parametrize("job", JOBS)
def test_a_mistyped_address_can_be_corrected_and_what_it_declined_is_asked_again(job, fake):
    def fault(call):
        if "/v2" in call.path:
            return "too_long" if "ferry 2 leave" in call.text else 400
        return None

    fake.fault = fault
    assert at(f"{fake.url}/v2", job).status == 3
    fake.calls.clear()
    assert at(f"{fake.url}/v1", job).status == 0
    assert len(fake.calls) == 4


def test_a_score_that_took_no_call_does_not_tie_a_run_to_its_server(fake):
    write_jsonl("rows.jsonl", [{"prompt": "Oslo?", "response": text} for text in ("", "Cold.")])
    command = ["evaluate", "rows.jsonl", "--metrics=grounding", "--output=run", "--judge=openai:m"]
    command += ["--columns=context=prompt,prompt=prompt"]
    fake.fault = lambda call: 404 if "/v2" in call.path else None
    assert rubricbeam(*command, f"--judge_url={fake.url}/v2").status == 3
    assert [result["error"] for result in results_of("run")] == [None, "not_run"]
    assert rubricbeam(*command, f"--judge_url={fake.url}/v1").status == 0


def test_the_server_is_stored_without_secrets_and_a_new_password_is_no_new_server(fake):
    def url(password, path="path-secret"):
        return f"http://me:{password}@127.0.0.1:{fake.port}/{path}/v1?key={password}"

    assert at(url("first-secret"), "evaluate").status == 0
    assert at(url("second-secret"), "evaluate").status == 0
    refused = at(url("second-secret", "other-secret"), "evaluate")
    assert refused.status == 2
    written = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"-secret" not in written + refused.err.encode()


def test_a_server_that_does_not_answer_is_named_without_the_key_in_its_path():
    with FakeJudge() as gone:
        url = gone.url
    ended = at(f"{url}/path-secret/v1", "evaluate")
    assert (ended.status, f"{url}/(path" in ended.out + ended.err) == (3, True)
    written = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"path-secret" not in written + (ended.out + ended.err).encode()


def test_a_folder_that_names_no_server_resumes_and_then_names_one(fake):
    with FakeJudge(fault=rejects_one_row) as first:
        at(first.url, "evaluate")
        manifest = json.loads(Path("run/run.json").read_text())
        del manifest["identity"]["server"]
        Path("run/run.json").write_text(json.dumps(manifest))
        assert at(fake.url, "evaluate").status == 0
        assert len(fake.calls) == 1
        assert at(first.url, "evaluate").status == 2


def test_a_full_disk_is_one_line_and_costs_no_call(fake, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = ["evaluate", "rows.jsonl", "--limit=20", "--metrics=fluency", "--output=run"]
    with monkeypatch.context() as patch:
        patch.setattr(LocalStorage, "swap", full)
        ended = rubricbeam(*command, *judged_by(fake))
    assert ended.status == 3
    assert ended.err.startswith("rubricbeam: No space left on device. What was finished is kept")
    assert not Path("run/summary.json").exists()
    assert rubricbeam(*command, *judged_by(fake)).status == 0
    assert len(fake.calls) == 20


def test_a_part_cut_short_is_computed_again():
    rubricbeam(*BLEU)
    whole = results_of("run")
    (part,) = Path("run/results").glob("*.parquet")
    part.write_bytes(part.read_bytes()[:100])
    assert rubricbeam(*BLEU).status == 0
    assert results_of("run") == whole


def test_two_runs_on_one_folder_are_refused():
    with claim.locked(RunFolder("run")):
        ended = rubricbeam(*BLEU)
    assert (ended.status, "Another run is writing" in ended.err) == (2, True)
    assert rubricbeam(*BLEU).status == 0


def test_a_run_is_known_by_its_content_and_not_its_paths():
    rubricbeam(*BLEU)
    Path("rows.jsonl").rename("moved.jsonl")
    assert rubricbeam("evaluate", "moved.jsonl", "--metrics=bleu", "--output=run").status == 0
    write_jsonl("rows.jsonl", sample_rows(3))
    assert "the content of the data differs" in rubricbeam(*BLEU).err


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("--limit=3", "limit"),
        ("--metrics=rouge_1", "it has no metric rouge_1"),
        ("--candidates=old", "candidates"),
        ("--columns=reference=old", "columns"),
    ],
)
def test_another_run_is_refused_and_overwrite_spares_the_users_files(change, difference):
    rubricbeam(*BLEU)
    mine = [Path("run/notes.txt"), Path("run/results/.mine.parquet")]
    for path in mine:
        path.write_text("keep")
    ended = rubricbeam(*BLEU, change)
    assert (ended.status, difference in ended.err) == (2, True)
    assert summary_of("run")["rows"] == 200
    assert rubricbeam(*BLEU, change, "--overwrite").status == 0
    assert [path.read_text() for path in mine] == ["keep", "keep"]


def test_a_users_own_summary_is_never_replaced():
    Path("run").mkdir()
    Path("run/summary.json").write_text("mine")
    assert rubricbeam(*BLEU, "--overwrite").status == 2
    assert Path("run/summary.json").read_text() == "mine"


def test_when_two_attempts_race_both_count_the_part_that_is_stored():
    folder, batch = RunFolder("run"), Batch(0, [{"response": "a"}])
    metrics = [MetricInfo("m", "m", UNIT, ("response",))]
    attempts = [remaining_work(batch, metrics, folder, "launch") for _ in range(2)]
    for work, score in zip(attempts, (0.25, 0.75), strict=True):
        work.scores["m", "response"] = Scores.of([Result(score)])
    counted = [store_results(work, folder, "launch")[1] for work in attempts]
    parts = [*counted, folder.read_part(batch.id)]
    assert [part.results["score"].to_pylist() for part in parts] == [[0.25]] * 3


@pytest.mark.parametrize("file", ["wide.jsonl", "wide.csv", "wide.parquet"])
def test_many_candidates_get_larger_batches_and_a_stored_run_keeps_its_own(file):
    names = [f"model_{n}" for n in range(8)]
    rows = [dict.fromkeys([*names, "reference"], f"{row:04} " * 2000) for row in range(20)]
    formats.write_rows(lambda: rows, file, LocalStorage())
    command = ["evaluate", file, "--metrics=exact_match", f"--candidates={','.join(names)}"]
    assert rubricbeam(*command, "--output=run").status == 0
    assert len(RunFolder("run").batch_ids()) == 1

    manifest = json.loads(Path("run/run.json").read_text())
    del manifest["batch_megabytes"]
    Path("older").mkdir()
    Path("older/run.json").write_text(json.dumps(manifest))
    assert rubricbeam(*command, "--output=older").status == 0
    assert len(RunFolder("older").batch_ids()) == 2
    assert summary_of("older")["metrics"] == summary_of("run")["metrics"]
