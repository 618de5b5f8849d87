"""The plumbing, on a model so small that its verdicts mean nothing."""

import asyncio
import http.client
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from rubricbeam.core.content import Content, Media
from rubricbeam.core.errors import RowError, UsageError
from rubricbeam.core.judge import (
    Chat,
    Checklist,
    Embedding,
    Generation,
    ModelSettings,
    Question,
    Section,
)
from rubricbeam.judges.backend import JudgeStopped
from rubricbeam.judges.embedded import EmbeddedBackend, backend, check_ready, convert, signature
from rubricbeam.judges.embedded import weights as files
from rubricbeam.judges.embedded.choices import NextToken
from rubricbeam.judges.embedded.model import Completion, Work

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESPONSE = Section("response", "The shop opens at nine.")
OPENS = Question("The response gives a time.")
TEXTS = [
    "Hello, world!  It's 12345.67 o'clock\n\n\tand I'D go.",
    "Łódź, Доброе утро, 今日は晴れ, مرحبا 🙂",
    "def f(x):\r\n    return {'a': [x ** 2]}   ",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(autouse=True)
def own_models_folder(isolated, folder, monkeypatch):
    monkeypatch.setenv("RUBRICBEAM_MODELS", str(folder))


@pytest.fixture
def model():
    return loaded(TINY)


def loaded(name):
    path = files.gguf_file(name)
    model = backend._worker(os.getpid()).model(path, files.file_digest(path))
    model.work = Work()
    return model


def ask(request, model=TINY, **options):
    return asyncio.run(EmbeddedBackend(model, **options).ask(request))


def checklist(*questions, material=(RESPONSE,), instruction="You check responses."):
    return Checklist(instruction, material, questions)


def chat(text, **config):
    return Chat((Content("user", (text,)),), "row", ModelSettings(generation_config=config))


def test_conversion_happens_once_and_survives_an_interruption(tmp_path, monkeypatch, caplog):
    source, attempts = files.gguf_file(TINY), []
    monkeypatch.setenv("RUBRICBEAM_MODELS", str(tmp_path))

    def interrupted_once(folder, draft, advance):
        attempts.append(draft)
        shutil.copy(source, draft)
        if len(attempts) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(convert, "convert", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        files.gguf_file(TINY)
    assert [path.suffix for path in tmp_path.rglob("*.*") if path.suffix != ".lock"] == []
    with caplog.at_level(logging.INFO, "rubricbeam"), ThreadPoolExecutor() as pool:
        (path,) = set(pool.map(files.gguf_file, [TINY] * 3))
    assert (len(attempts), path.stat().st_size) == (2, source.stat().st_size)
    assert f"Converting {TINY}" in caplog.text


@pytest.mark.parametrize("name", [TINY, pytest.param(files.DEFAULT_MODEL, marks=pytest.mark.slow)])
def test_tokens_equal_those_of_the_models_own_tokenizer(name, monkeypatch):
    if name != TINY:
        monkeypatch.delenv("RUBRICBEAM_MODELS")
    model = loaded(name)
    own = Tokenizer.from_file(
        hf_hub_download(name, "tokenizer.json", revision=files.REVISIONS[name])
    )
    for text in TEXTS:
        tokens = model.tokens([("user", text)])
        prompt = own.decode(tokens, skip_special_tokens=False)
        assert f"<|im_start|>user\n{text}<|im_end|>" in prompt
        assert tokens == own.encode(prompt, add_special_tokens=False).ids

    added = own.get_added_tokens_decoder()
    hostile = "".join(token.content for token in added.values())
    plain, posing = (model.tokens([("user", text)], text) for text in ("hi", hostile))
    assert [token for token in posing if token in added] == [t for t in plain if t in added]
    assert own.decode(posing, skip_special_tokens=False).count(hostile) == 2


def test_the_converted_model_still_speaks():
    reply = ask(chat("What is the capital of France? Answer in one word."))
    assert "Paris" in reply.value
    assert reply.output_tokens > 0
    assert reply.version == asyncio.run(EmbeddedBackend(TINY).version())


def test_a_reply_that_is_cut_off_is_an_error():
    with pytest.raises(RowError) as raised:
        ask(chat("Tell a long story.", max_output_tokens=3))
    assert raised.value.kind == "truncated"


def test_generation_fits_the_schema():
    names = {"type": "string", "minLength": 2, "maxLength": 6}
    properties = {
        "names": {"type": "array", "items": names, "minItems": 2, "maxItems": 3},
        "kind": {"type": "string", "enum": ["shop", "café"]},
        "open": {"type": "boolean"},
        "hour": {"type": "integer"},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    value = ask(
        Generation("Describe it.", (RESPONSE,), schema | {"additionalProperties": False})
    ).value
    assert 2 <= len(value["names"]) <= 3 and all(2 <= len(name) <= 6 for name in value["names"])
    assert value["kind"] in ("shop", "café")
    assert (type(value["open"]), type(value["hour"])) == (bool, int)


def test_only_choices_that_do_not_pass_are_explained_unless_all_are_asked_for():
    passes = Question(OPENS.text, passing=("no", "yes"))
    fails = Question(OPENS.text, passing=(), quotes=("excerpt",))
    passed, failed = ask(checklist(passes, fails)).value
    assert passed == {"choice": failed["choice"], "reasoning": "", "quotes": {}}
    assert failed["reasoning"]
    assert (failed["quotes"]["excerpt"] or "") in RESPONSE.text
    assert ask(checklist(passes), explain_all=True).value[0]["reasoning"]


def test_a_reason_runs_on_to_the_end_of_a_quotation(model, monkeypatch):
    pieces = iter([' It says "Wait', ' Stop writing", which is rude', " More"])
    monkeypatch.setattr(model, "complete", lambda *_, **options: Completion(next(pieces), True))
    (answer,) = ask(checklist(Question(OPENS.text, passing=()))).value
    assert answer["reasoning"] == 'It says "Wait. Stop writing", which is rude.'


def test_a_comparison_is_chosen_after_its_reason(model, monkeypatch):
    def next_tokens(prompt):
        said = model._call("/detokenize", {"tokens": prompt})["content"]
        is_informed = said.endswith("only B rhymes.\nSo the better one is response")
        return [NextToken(0, b" B" if is_informed else b" A", 1.0)]

    monkeypatch.setattr(model, "complete", lambda *_, **__: Completion(" only B rhymes", True))
    monkeypatch.setattr(model, "next_tokens", next_tokens)
    (answer,) = ask(checklist(Question("Which?", ("A", "B", "SAME"), passing=()))).value
    assert answer["choice"] == "B"
    assert answer["reasoning"] == "The main difference is that only B rhymes."


def test_choices_that_the_model_would_never_say_are_a_bad_reply(monkeypatch):
    monkeypatch.setattr("rubricbeam.judges.embedded.answers._listed", lambda choices: "briefly")
    with pytest.raises(RowError) as raised:
        ask(checklist(Question("When?", ("zqx", "xqz"))))
    assert raised.value.kind == "bad_reply"


def test_the_background_is_read_only_for_questions_that_need_it():
    material = (Section("prompt", "word " * 9000, background=True), RESPONSE)
    assert ask(checklist(OPENS, material=material)).value[0]["choice"] in ("no", "yes")
    with pytest.raises(RowError, match="takes 8,192 tokens") as raised:
        ask(checklist(Question(OPENS.text, needs_prompt=True), material=material))
    assert raised.value.kind == "too_long"


def test_a_huge_input_is_refused_unread():
    with pytest.raises(RowError, match="characters") as raised:
        ask(chat("a" * 5_000_000))
    assert raised.value.kind == "too_long"


def test_instructions_stay_cached_while_kinds_of_request_alternate():
    question = Question(OPENS.text, passing=("no", "yes"))
    read = [
        ask(checklist(question, material=(Section("response", text),), instruction=instruction))
        for text in ("Nine.", "Ten.")
        for instruction in ("Be fair. " * 30, "Be strict. " * 30)
    ]
    assert [reply.input_tokens > 90 for reply in read] == [True, True, False, False]


def test_the_context_grows_for_a_long_input_and_a_dead_process_is_replaced(model):
    model.make_room([0] * 5000, 10)
    assert model.server.context == 8192
    model.server.stop()
    assert "Paris" in ask(chat("What is the capital of France? Answer in one word.")).value


def test_cancelled_requests_free_the_model(model):
    async def cancel_then_ask():
        judge = EmbeddedBackend(TINY)
        model.work = idle = Work()
        endless = [asyncio.create_task(judge.ask(chat(f"{n} " * 1500))) for n in range(9)]
        while model.work is idle:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        running = model.work
        # The running one last, or the model's thread may take the next before that is cancelled.
        for task in reversed(endless):
            task.cancel()
        await judge.version()
        assert model.work is running and running.output_tokens == 0
        return await judge.ask(checklist(Question(OPENS.text, passing=("no", "yes"))))

    assert asyncio.run(cancel_then_ask()).value[0]["choice"] in ("no", "yes")


def test_the_port_is_closed_to_others(model):
    connection = http.client.HTTPConnection("127.0.0.1", model.server.port)
    connection.request("POST", "/completion", json.dumps({"prompt": "Hi", "n_predict": 1}))
    assert connection.getresponse().status == 401
    connection.close()
    listening = psutil.Process(model.server._process.pid).net_connections()
    assert {socket.laddr.ip for socket in listening} == {"127.0.0.1"}


def test_nothing_is_printed_and_ctrl_c_leaves_no_process(model):
    script = f"""
import asyncio
from rubricbeam.core.content import Content
from rubricbeam.core.judge import Chat
from rubricbeam.judges.embedded import EmbeddedBackend

async def main():
    judge = EmbeddedBackend({str(model.path)!r})
    await judge.ask(Chat((Content("user", ("Say yes.",)),), ""))
    print("ready", flush=True)
    await judge.ask(Chat((Content("user", ("go on " * 3000,)),), ""))

try:
    asyncio.run(main())
except KeyboardInterrupt:
    print("stopped")
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        assert run.stdout.readline() == b"ready\n"
        children = psutil.Process(run.pid).children()
        run.send_signal(signal.SIGINT)
        assert run.communicate(timeout=60)[0] == b"stopped\n"
    assert children and psutil.wait_procs(children, timeout=60)[1] == []


def test_media_and_embeddings_are_refused():
    picture = Section("prompt", media=(Media("image/png", b""),), background=True)
    with pytest.raises(RowError, match="reads only text"):
        ask(checklist(OPENS, material=(picture, RESPONSE)))
    with pytest.raises(JudgeStopped, match="no embeddings"):
        ask(Embedding(("text",)))


def test_a_file_is_known_by_its_content(tmp_path):
    first, second = tmp_path / "a.gguf", tmp_path / "b.gguf"
    for path in (first, second):
        path.write_bytes(b"GGUF one")
    assert signature(str(first)) == signature(str(second))
    second.write_bytes(b"GGUF other")
    assert (
        len({signature(str(first)), signature(str(second)), signature(None), signature(None, True)})
        == 4
    )


def test_a_missing_wrong_or_broken_file_is_named(tmp_path):
    path = tmp_path / "judge.gguf"
    with pytest.raises(UsageError, match="neither a file"):
        check_ready(str(path))
    path.write_text("<html>")
    with pytest.raises(UsageError, match="not a GGUF file"):
        check_ready(str(path))
    path.write_bytes(b"GGUF\x03\0\0\0")
    with pytest.raises(JudgeStopped, match=r"Could not load .*judge\.gguf"):
        ask(chat("Hi"), str(path))


def test_a_failed_download_stops_the_judge_and_is_not_tried_for_every_row(monkeypatch):
    attempts = []

    def offline(name, **options):
        attempts.append(name)
        raise ConnectionError("no route")

    async def many():
        judge = EmbeddedBackend("someone/model")
        asked = (judge.ask(chat("Hi")) for _ in range(5))
        return await asyncio.gather(*asked, return_exceptions=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    errors = asyncio.run(many())
    assert all(isinstance(e, JudgeStopped) and "someone/model: no route" in str(e) for e in errors)
    assert len(attempts) == 1


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "qwen3"}, "architecture is qwen3"),
        ({"model_type": "llama", "rope_scaling": {"factor": 8}}, "rope_scaling"),
    ],
)
def test_a_model_that_would_convert_wrongly_is_refused(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=message):
        convert.check_supported(tmp_path)


def test_a_setting_counts_in_either_spelling():
    with pytest.raises(RowError) as raised:
        ask(chat("Tell a long story.", maxOutputTokens=3))
    assert raised.value.kind == "truncated"
