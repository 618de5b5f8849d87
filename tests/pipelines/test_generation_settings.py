import json
import sys
from pathlib import Path

import pytest
from running import judged_by, rubricbeam, sample_rows, write_jsonl


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl("rows.jsonl", sample_rows(2))


def run(job, settings, fake, protocol):
    command = [job, "rows.jsonl", "--output=out.jsonl", "--project=p"]
    if job == "infer":
        command += [f"--generation_config={json.dumps(settings)}"]
        return rubricbeam(*command, *judged_by(fake, protocol, "--model"))
    metrics = ["text_quality", {"general_quality": {"judge_model_generation_config": settings}}]
    Path("config.yaml").write_text(json.dumps({"metrics": metrics}))
    return rubricbeam(*command, "--config=config.yaml", *judged_by(fake, protocol))


@pytest.mark.parametrize("job", ["evaluate", "rubrics", "infer"])
@pytest.mark.parametrize(
    ("protocol", "settings", "cause"),
    [
        ("openai", {"thinkingConfig": {"thinking_budget": 9}}, "no counterpart"),
        ("openai", {"temperature": "warm"}, "must be a number"),
        ("gemini", {"temprature": 1}, "Did you mean 'temperature'?"),
        ("gemini", {"audio_timestamp": True}, "audio_timestamp parameter"),
        ("openai", {"max_output_tokens": -1}, "at least 1"),
        ("openai", {"stop_sequences": 7}, "list of texts"),
        ("vertex", {"response_modalities": 7}, "valid list"),
    ],
)
def test_a_setting_that_cannot_be_sent_is_refused_before_any_call(
    job, protocol, settings, cause, fake
):
    ended = run(job, settings, fake, protocol)
    assert (ended.status, fake.calls) == (2, [])
    assert cause in ended.err
    assert ("--generation_config" if job == "infer" else "general_quality_v1") in ended.err
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize(
    ("protocol", "settings"),
    [
        ("openai", {"topP": 0.5, "labels": None}),
        ("gemini", {"thinkingConfig": {"thinking_budget": 9}}),
        ("vertex", {"audio_timestamp": True}),
    ],
)
def test_a_setting_that_can_be_sent_costs_no_further_call(protocol, settings, fake):
    assert run("infer", settings, fake, protocol).status == 0
    assert len(fake.calls) == 2


def test_video_for_a_judge_of_images_needs_its_extra_before_any_call(fake, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    command = ["evaluate", "rows.jsonl", "--metrics=gecko_text2video", "--output=run"]
    ended = rubricbeam(*command, *judged_by(fake, "openai"))
    assert (ended.status, "rubricbeam[video]" in ended.err) == (2, True)
    assert rubricbeam(*command, *judged_by(fake, "gemini")).status == 3  # the rows name no video


def test_the_embedded_model_refuses_a_setting_that_it_would_ignore():
    settings = json.dumps({"topP": 0.5, "thinking_config": {"thinking_budget": 9}})
    command = ["infer", "rows.jsonl", "--output=out.jsonl", "--model=local"]
    ended = rubricbeam(*command, f"--generation_config={settings}")
    assert (ended.status, "cannot take 'thinking_config'" in ended.err) == (2, True)


def test_the_embedded_model_takes_settings_that_ask_for_what_it_does_anyway():
    settings = {"candidateCount": 1, "response_mime_type": "text/plain", "tools": []}
    settings["thinking_config"] = {"thinking_budget": 0}
    command = ["infer", "rows.jsonl", "--output=out.jsonl", "--model=local", "--estimate"]
    assert rubricbeam(*command, f"--generation_config={json.dumps(settings)}").status == 0
