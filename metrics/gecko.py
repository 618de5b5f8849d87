"""Gecko: questions are written from the prompt, and answered from the image or video alone."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import multimode
from typing import Any, ClassVar

from ..core import prompts
from ..core.case import Case
from ..core.content import Media, decoded, parse_column
from ..core.errors import ErrorKind, RowError
from ..core.judge import Checklist, Judge, Question, Section
from ..core.media import load_media
from ..core.result import Result, Verdict
from ..core.rubric import Rubric
from .adaptive import AdaptiveRubrics
from .base import attempt, fixed
from .generation import list_schema, object_schema, text_schema

IMAGE_TYPES = (
    "object",
    "count",
    "color",
    "attribute",
    "action",
    "spatial",
    "text",
    "scene",
    "style",
)
VIDEO_TYPES = (*IMAGE_TYPES, "motion", "order", "camera")
YES_NO = ("no", "yes")
NONE = "none of these"  # without it, a picture of nothing would get some answers right by chance
STORED = re.compile(r"(.*) \(choices: ([^;]*); answer: ([^;]*)\)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class VisualQuestion:
    """Stored as a rubric's text: `How many owls? (choices: 1 | 2 | 3; answer: 2)`."""

    text: str
    choices: tuple[str, ...]
    answer: str

    @classmethod
    def written(cls, item: Mapping[str, Any]) -> "VisualQuestion":
        answer, *others = map(_as_choice, [item["answer"], *item["wrong_answers"]])
        # Sorted, so that the place of a choice does not give the answer away.
        choices = YES_NO if answer in YES_NO else (*sorted({answer, *others} - {NONE}), NONE)
        return cls(item["question"].strip(), choices, answer)

    @classmethod
    def read(cls, description: str) -> "VisualQuestion":
        """A rubric that lists no choices is a question whose answer should be yes."""
        stored = STORED.fullmatch(description.strip())
        if not stored:
            if "(choices:" in description:
                raise ValueError("it does not end in '(choices: a | b; answer: a)'")
            return cls(description, YES_NO, "yes")
        choices = tuple(dict.fromkeys(map(_as_choice, stored[2].split("|"))))
        answer = _as_choice(stored[3])
        if answer not in choices or len(choices) < 2:
            raise ValueError("its answer must be one of two or more choices")
        return cls(stored[1], choices, answer)

    def __str__(self) -> str:
        return f"{self.text} (choices: {' | '.join(self.choices)}; answer: {self.answer})"


@dataclass(frozen=True, kw_only=True)
class Gecko(AdaptiveRubrics):
    """The share of questions that the judge answers as the prompt would have it."""

    medium: str = fixed("image")
    validation_file: str = fixed("gecko_answers.txt")
    candidates: tuple[str, ...] = fixed(())  # the run names those that share a row's questions

    default_samples: ClassVar[int] = 1
    needs_vision: ClassVar[bool] = True
    max_rubrics: ClassVar[int] = 16

    def check_case(self, case: Case) -> None:
        """Files are left to a thread: reading one here would hold up every call in flight."""
        for media in self._named(case):
            if media.data is not None or case.batch.media_root is None:
                self._loaded(case, media)

    def answer_material(self, case: Case) -> Sequence[Section]:
        """The media alone: a caption or a file's name could give the answers away."""
        media = tuple(self._loaded(case, item) for item in self._named(case))
        return (Section(self.medium, media=media),)

    async def rubrics(self, case: Case, judge: Judge) -> Sequence[Rubric]:
        """None are written unless some candidate has media to ask about."""
        if given := self.given_rubrics(case):
            return given
        if await asyncio.to_thread(self._any_media_loads, case):
            return await self.write_rubrics(case, judge)
        return ()  # `validate` gives each candidate its own error

    async def rubrics_from(self, material: Sequence[Section], judge: Judge) -> Sequence[Rubric]:
        question = object_schema(
            type={
                "type": "string",
                "enum": list(IMAGE_TYPES if self.medium == "image" else VIDEO_TYPES),
            },
            question=text_schema(),
            answer=text_schema(),
            wrong_answers=list_schema(text_schema(), 3),
        )
        # Listing the keywords first makes the questions cover the whole prompt.
        schema = object_schema(
            keywords=list_schema(text_schema(), self.max_rubrics),
            questions=list_schema(question, self.max_rubrics),
        )
        reply = await judge.generate(self.writing_request(material, schema))
        distinct = {item["question"].strip(): item for item in reply["questions"]}
        return [
            Rubric(f"r{number}", str(VisualQuestion.written(item)), item["type"])
            for number, item in enumerate(distinct.values(), 1)
        ]

    async def validate(self, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Result:
        questions = [_question_in(case, rubric) for rubric in rubrics]
        material = await asyncio.to_thread(self.answer_material, case)
        if not questions:
            raise case.error(ErrorKind.UNAVAILABLE, f"the {self.medium} could not be read at first")
        request = Checklist(
            prompts.load(self.validation_file),
            tuple(material),
            tuple(Question(question.text, question.choices, passing=()) for question in questions),
            self.votes,
            # Choices cannot be listed worst first here, so ties are settled below, on all votes.
            every_sample=True,
            settings=self.model_for("rubric_validation"),
        )
        verdicts = []
        answers = await judge.check(request)
        for rubric, question, answer in zip(rubrics, questions, answers, strict=True):
            leaders = sorted(multimode(answer.votes or (answer.choice,)))
            reasoning = f"Answered {' and '.join(map(repr, leaders))}. {answer.reasoning}".strip()
            verdicts.append(Verdict(rubric, leaders == [question.answer], reasoning, answer.votes))
        passed = sum(verdict.verdict for verdict in verdicts)
        explanation = f"{passed} of {len(verdicts)} questions answered as the prompt implies."
        return Result(passed / len(verdicts), explanation, tuple(verdicts))

    def _any_media_loads(self, case: Case) -> bool:
        """The bytes are dropped, or every row that waits for its questions would hold a video."""
        cases = map(case.of, self.candidates or (case.candidate,))
        return any(not isinstance(attempt(self.answer_material, c), RowError) for c in cases)

    def _named(self, case: Case) -> list[Media]:
        if named := case.parse("response", _named_media):
            return named
        raise case.error(ErrorKind.MISSING_FIELD, f"'{case.candidate}' holds no {self.medium}")

    def _loaded(self, case: Case, named: Media) -> Media:
        media = replace(load_media(case, named), uri=None)
        if not media.mime_type.startswith(self.medium):
            problem = f"'{case.candidate}' holds {media.mime_type}; {self.id} takes {self.medium}s"
            raise case.error(ErrorKind.BAD_ROW, problem)
        return media


def _as_choice(text: str) -> str:
    """Without the marks that set stored choices apart, and so that "Yes." is "yes"."""
    return " ".join(re.sub("[|;]", " ", text).split()).lower().rstrip(". ") or NONE


def _question_in(case: Case, rubric: Rubric) -> VisualQuestion:
    try:
        return VisualQuestion.read(rubric.description)
    except ValueError as error:
        raise case.error(ErrorKind.BAD_ROW, f"rubric {rubric.id} is wrong: {error}") from None


def _named_media(value: Any) -> list[Media]:
    """A message's attachments. Plain text, as in a CSV cell, is the address of a file."""
    message = decoded(value)
    if isinstance(message, str):
        address = message.strip()
        message = {"parts": [{"file_data": {"file_uri": address}}]} if address else ""
    contents = parse_column(message, "model", may_list=False)
    return [media for content in contents for media in content.media]


METRICS = tuple(
    Gecko(
        id=f"gecko_text2{medium}_v1",
        description=f"How faithful a generated {medium} is to its prompt, question by question",
        medium=medium,
        prompt_file=f"gecko_text2{medium}.txt",
        examples_file=f"gecko_text2{medium}_examples.json",
    )
    for medium in ("image", "video")
)
