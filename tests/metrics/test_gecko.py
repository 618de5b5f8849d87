import io
import json
import threading

import av
import pytest
from fake_judge import FakeJudge
from judged_cases import MP4, by_word, case_of, in_turn, inline, judged, picture, refusal, said
from PIL import Image
from running import judged_by, results_of, rubricbeam, write_jsonl

from rubricbeam.core.storage import LocalStorage
from rubricbeam.metrics.catalogue import find

ROW = {"prompt": "Three red owls at dusk", "response": said("model", "CAPTION", inline(picture()))}
RIGHT = by_word({"How many": "3", "colour": "red"}, "yes")


def writes(call):
    asked = [
        ("object", "Is there a bird?", "Yes.", ["maybe"]),
        ("count", "How many birds?", "3", ["4", "1", "3"]),
        ("color", "What colour are they?", "Red", ["white; grey | blue"]),
    ]
    keys = ("type", "question", "answer", "wrong_answers")
    return {"keywords": ["owls"], "questions": [dict(zip(keys, q, strict=True)) for q in asked]}


def test_the_score_is_the_share_of_expected_answers_and_neither_step_sees_the_others_input():
    choose = by_word({"How many": "1", "colour": "red"}, "yes")
    result, (writing, looking) = judged("gecko_text2image", ROW, generate=writes, choose=choose)
    assert result.score == 2 / 3
    (failed,) = [verdict for verdict in result.verdicts if not verdict.verdict]
    assert (failed.rubric.type, failed.reasoning) == ("count", "Answered '1'. It looks like 1.")
    assert (
        failed.rubric.description
        == "How many birds? (choices: 1 | 3 | 4 | none of these; answer: 3)"
    )
    assert (writing.media, looking.media) == ([], [("image/png", picture())])
    assert list(looking.questions.values()) == [
        "Is there a bird?",
        "How many birds?",
        "What colour are they?",
    ]
    assert not any(secret in looking.text for secret in ("owls", "dusk", "CAPTION", "answer: "))


def test_the_request_is_the_same_whichever_answer_is_expected():
    def request(answer):
        rubrics = {"mine": [f"How many? (choices: 1 | 2; answer: {answer})"]}
        return judged("gecko_text2image", ROW | {"rubric_groups": rubrics})[1][0].body

    assert request("1") == request("2")


def test_stored_rubrics_are_read_back():
    metric = find("gecko_text2image")
    with FakeJudge(generate=writes) as fake:
        rubrics = fake.run(lambda judge: metric.write_rubrics(case_of(ROW), judge))
    stored = [*(rubric.to_json() for rubric in rubrics), "Is it dark?"]
    result, calls = judged(metric, ROW | {"rubric_groups": {"mine": stored}}, choose=RIGHT)
    assert (result.score, len(result.verdicts), len(calls)) == (1, 4, 1)


@pytest.mark.parametrize(
    "text", ["Hue? (choices: red | blue; answer: green)", "Hue? (choices: a | b)"]
)
def test_a_broken_rubric_is_an_error(text):
    assert refusal("gecko_text2image", ROW | {"rubric_groups": {"g": [text]}}).kind == "bad_row"


@pytest.mark.parametrize("answer", ["no", "yes"])
def test_a_split_vote_fails(answer):
    row = ROW | {"rubric_groups": {"g": [f"Owl? (choices: no | yes; answer: {answer})"]}}
    metric = find("gecko_text2image", {"samples": 2})
    assert judged(metric, row, choose=in_turn("no", "yes"))[0].score == 0


FILE = said("model", {"file_data": {"file_uri": "owls.png", "mime_type": "image/png"}})

DATA_URL = f"data:image/png;base64,{inline(picture('blue'))['inline_data']['data']}"


@pytest.mark.parametrize("response", [FILE, json.dumps(FILE), "owls.png", DATA_URL])
def test_the_ways_to_name_an_image(tmp_path, response):
    (tmp_path / "owls.png").write_bytes(picture("blue"))
    batch = {
        "source": f"{tmp_path}/rows.csv",
        "media_root": str(tmp_path),
        "storage": LocalStorage(),
    }
    _, calls = judged("gecko_text2image", ROW | {"response": response}, batch=batch)
    assert calls[1].media == [("image/png", picture("blue"))]


def test_a_file_is_not_read_on_the_event_loop(tmp_path):
    readers = []

    class Watched(LocalStorage):
        def open(self, path):
            readers.append(threading.current_thread())
            return super().open(path)

    (tmp_path / "owls.png").write_bytes(picture())
    batch = {"media_root": str(tmp_path), "storage": Watched()}
    judged("gecko_text2image", ROW | {"response": "owls.png"}, batch=batch)
    assert len(readers) == 2  # before the questions are paid for, and to answer them
    assert threading.current_thread() not in readers


def test_questions_are_paid_for_only_where_some_candidates_file_is_usable(tmp_path, fake):
    (tmp_path / "owls.png").write_bytes(picture())
    (tmp_path / "text.png").write_text("no picture")
    (tmp_path / "film.mp4").write_bytes(MP4)
    files = [("gone.png", "text.png"), ("film.mp4", "../outside.png"), ("gone.png", "owls.png")]
    rows = [{"prompt": f"{n} owls", "old": old, "new": new} for n, (old, new) in enumerate(files)]
    command = ["evaluate", write_jsonl(tmp_path / "rows.jsonl", rows), *judged_by(fake)]
    command += ["--metrics=gecko_text2image", "--candidates=old,new", f"--output={tmp_path}/run"]
    rubricbeam(*command)
    writing, _ = fake.calls
    assert "2 owls" in writing.text
    causes = ["not a video or an image", "does not exist", "is not under", "takes images", None]
    for result, cause in zip(results_of(tmp_path / "run"), [*causes, causes[1]], strict=True):
        assert cause in result["message"] if cause else result["score"] is not None

    (tmp_path / "gone.png").write_bytes(picture("blue"))
    rubricbeam(*command)
    assert sum(result["score"] is not None for result in results_of(tmp_path / "run")) == 3


def test_a_file_that_could_not_be_read_at_first_is_left_to_a_rerun(tmp_path):
    failures = [OSError("Timed out")]

    class Flaky(LocalStorage):
        def open(self, path):
            if failures:
                raise failures.pop()
            return super().open(path)

    (tmp_path / "owls.png").write_bytes(picture())
    batch = {"media_root": str(tmp_path), "storage": Flaky()}
    error = refusal("gecko_text2image", ROW | {"response": "owls.png"}, **batch)
    assert error.kind == "unavailable"


def test_a_video_reaches_a_judge_of_images_as_frames():
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=1, width=32, height=32)
        for colour in ("red", "green", "blue"):
            container.mux(
                stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32), colour)))
            )
        container.mux(stream.encode())
    row = ROW | {"response": said("model", inline(file.getvalue(), "video/mp4"))}
    result, (_, looking) = judged("gecko_text2video", row, generate=writes, choose=RIGHT)
    assert result.score == 1
    assert len({data for _, data in looking.media}) == 3


@pytest.mark.parametrize(
    ("metric", "response", "kind"),
    [
        ("gecko_text2image", said("model", "I cannot draw."), "missing_field"),
        ("gecko_text2image", said("model", inline(b"plain text")), "bad_row"),
        ("gecko_text2image", said("model", inline(MP4)), "bad_row"),
        ("gecko_text2image", FILE, "bad_row"),
        ("gecko_text2video", ROW["response"], "bad_row"),
    ],
)
def test_wrong_media_is_an_error_before_any_call(metric, response, kind):
    assert find(metric).needs_vision
    assert refusal(metric, ROW | {"response": response}).kind == kind
