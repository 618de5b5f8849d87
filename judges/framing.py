"""A request as a hosted model sees it: messages, and a JSON Schema for the reply."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from ..core import prompts
from ..core.content import Content, Media, Part
from ..core.judge import Chat, Checklist, Generation, ModelSettings, Question, Request, Section

OWN_TAGS = ("question", "example", "example_reply")
EVERY_DEFAULT = {"candidate_count": 1, "response_mime_type": "text/plain"}
IMAGE_TOKENS = 1_500
VIDEO_TOKENS = 20_000  # about a minute


@dataclass(slots=True)
class Prompt:
    model: str
    options: dict[str, Any]  # under Gemini's names
    messages: tuple[Content, ...] = ()
    schema: Mapping[str, Any] | None = None
    texts: tuple[str, ...] = ()  # to embed, in place of messages

    def input_tokens(self, bytes_per_token: float = 4) -> int:
        """A forecast; at one byte a token, a ceiling."""
        tokens = 0.0
        for part in (*self.texts, *(part for message in self.messages for part in message.parts)):
            if isinstance(part, Media):
                share = IMAGE_TOKENS if part.mime_type.startswith("image/") else VIDEO_TOKENS
                tokens += share * 4 / bytes_per_token
            else:
                tokens += len(str(part).encode()) / bytes_per_token
        return round(tokens) + 4 * len(self.messages)


def frame(request: Request, default_model: str) -> Prompt:
    settings = request.settings
    prompt = Prompt(settings.model or default_model, options_of(settings))
    match request:
        case Generation():
            prompt.schema, prompt.messages = request.schema, (_generation(request),)
        case Checklist():
            shape = tuple((question.choices, question.quotes) for question in request.questions)
            prompt.schema, reply_format = _checklist_format(shape)
            prompt.messages = (_checklist(request, reply_format),)
        case Chat():
            prompt.messages = request.messages
        case _:
            prompt.texts = request.texts
    if system := system_instruction(settings):
        prompt.messages = (Content("system", (system,)), *prompt.messages)
    return prompt


def options_of(settings: ModelSettings) -> dict[str, Any]:
    options = _generation_config(settings)
    options.pop("system_instruction", None)
    return options


def system_instruction(settings: ModelSettings) -> str:
    """Gemini's generation config may hold it too."""
    given = settings.system_instruction or _generation_config(settings).get("system_instruction")
    return str(given or "")


def _generation_config(settings: ModelSettings) -> dict[str, Any]:
    """In one spelling, and without what asks for nothing."""
    given = {_snake_case(name): value for name, value in (settings.generation_config or {}).items()}
    return {name: v for name, v in given.items() if v not in (None, [], EVERY_DEFAULT.get(name))}


def _generation(request: Generation) -> Content:
    shown = [section for example in request.examples for section in example.material]
    tags = _tags([*shown, *request.material])
    blocks: list[Part] = [request.instruction]
    for example in request.examples:
        reply = f"<example_reply>\n{orjson.dumps(example.reply).decode()}\n</example_reply>"
        blocks += ["<example>", *_sections(example.material, tags), reply, "</example>"]
    return _message([*blocks, *_material(request.material, tags), _reply_format(request.schema)])


def _checklist(request: Checklist, reply_format: str) -> Content:
    tags = _tags(request.material)
    return _message(
        [
            request.instruction,
            *_material(request.material, tags),
            prompts.load("checklist.txt"),
            *(_question(n, question, tags) for n, question in enumerate(request.questions, 1)),
            reply_format,
        ]
    )


def _question(number: int, question: Question, tags: Sequence[str]) -> str:
    return f'<question id="q{number}">\n{prompts.as_text(question.text, tags)}\n</question>'


def _tags(sections: Sequence[Section]) -> tuple[str, ...]:
    return (*dict.fromkeys(section.tag for section in sections), *OWN_TAGS)


def _material(sections: Sequence[Section], tags: Sequence[str]) -> list[Part]:
    return [prompts.load("checklist_material.txt"), *_sections(sections, tags)] if sections else []


def _sections(sections: Sequence[Section], tags: Sequence[str]) -> Iterator[Part]:
    for section in sections:
        if section.media:
            opening = f"<{section.tag}>\n{prompts.as_text(section.text, tags)}"
            yield from (opening, *section.media, f"</{section.tag}>")
        else:
            yield prompts.fenced(section, tags)


def _message(blocks: Sequence[Part]) -> Content:
    """Neighbouring texts become paragraphs of one part."""
    parts: list[Part] = []
    for block in blocks:
        if parts and isinstance(block, str) and isinstance(parts[-1], str):
            parts[-1] += f"\n\n{block}"
        else:
            parts.append(block)
    return Content("user", tuple(parts))


def _reply_format(schema: Mapping[str, Any]) -> str:
    """Many servers hold the reply to the schema without showing the model that schema."""
    text = orjson.dumps(schema, default=dict).decode()
    return prompts.fill(prompts.load("checklist_reply.txt"), {"schema": text})


@lru_cache(maxsize=256)
def _checklist_format(
    shape: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...],
) -> tuple[dict[str, Any], str]:
    schema = _object({f"q{n}": _answer(*question) for n, question in enumerate(shape, 1)})
    return schema, _reply_format(schema)


def _answer(choices: Sequence[str], quotes: Sequence[str]) -> dict[str, Any]:
    # Sorted, because the given order tells which choice is worst.
    neutral = sorted(choices, key=lambda c: (int(c) if c.removeprefix("-").isdecimal() else 0, c))
    return _object(
        {
            "reasoning": {"type": "string"},
            **{name: {"type": ["string", "null"]} for name in quotes},
            "choice": {"type": "string", "enum": neutral},
        }
    )


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)
