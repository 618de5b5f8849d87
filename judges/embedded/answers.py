"""How a small model is asked each kind of request."""

import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from ...core import prompts
from ...core.content import Content
from ...core.errors import ErrorKind, RowError
from ...core.judge import SAME, Chat, Checklist, Generation, ModelSettings, Question, Section
from ...core.rendering import render_conversation
from ..framing import options_of, system_instruction
from .choices import likeliest
from .model import Message, Model

REPLY_TOKENS = 2048
MIN_REPLY_TOKENS = 256  # an input that leaves less room than this is too long
REASON_TOKENS = 60
MAX_REASON_PIECES = 3
QUOTE_TOKENS = 60
SAMPLING = {  # Gemini's names, and llama.cpp's
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "seed": "seed",
    "stop_sequences": "stop",
    "presence_penalty": "presence_penalty",
    "frequency_penalty": "frequency_penalty",
}
ASKS = re.compile(r"[?？](\s|$)")
FRAMES = (
    *("statement", "question", "answer", "compare", "difference", "better"),
    *("reason", "quote", "schema", "after_examples"),
)


class _Phrasing(NamedTuple):
    question: str
    reply_start: str
    words: Sequence[str]  # the model's word for each choice
    reason_start: str = ""  # where the reason comes before the choice


def wording() -> list[str]:
    return [prompts.load("embedded_smollm3.jinja"), *map(_frame, FRAMES)]


def generate(model: Model, request: Generation) -> Any:
    everything = [*request.material, *(s for e in request.examples for s in e.material)]
    tags = _tags(everything)
    instruction = request.instruction
    if not request.examples:  # an example shows the shape better than a schema does
        instruction += "\n\n" + _frame("schema", schema=_json(request.schema))
    messages = [_system(instruction, request.settings)]
    for example in request.examples:
        messages += [("user", _fenced(example.material, tags)), ("assistant", _json(example.reply))]
    # Or the model carries the examples' constraints over, as it would in any conversation.
    lead = _frame("after_examples") + "\n" if request.examples else ""
    messages.append(("user", lead + _fenced(request.material, tags)))
    text = _write(model, messages, request.settings, json_schema=request.schema)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise RowError(ErrorKind.BAD_REPLY, f"the judge's reply is not JSON: {error}") from None


def check(model: Model, request: Checklist, explain_all: bool) -> list[dict[str, Any]]:
    """One conversation a question. They differ only at the end, so the material is read once."""
    system = _system(request.instruction, request.settings)
    tags = [*_tags(request.material), "question"]
    foreground = [section for section in request.material if not section.background]
    # Where only some questions see the background it comes last, so that all share a prefix.
    whole = request.material
    if not all(question.needs_prompt for question in request.questions):
        whole = sorted(whole, key=lambda section: section.background)

    answers = {}
    for question in sorted(dict.fromkeys(request.questions), key=lambda q: not q.needs_prompt):
        material = whole if question.needs_prompt else foreground
        answers[question] = _answer(model, system, material, tags, question, explain_all)
    return [answers[question] for question in request.questions]


def respond(model: Model, request: Chat) -> str:
    messages = [_message(content) for content in request.messages]
    if not messages:
        raise RowError(ErrorKind.MISSING_FIELD, "there is no message to reply to")
    if instruction := system_instruction(request.settings):
        messages.insert(0, ("system", instruction))
    # The seed matters only where the user set a temperature; each row then has its own.
    return _write(model, messages, request.settings, seed=zlib.crc32(request.scope.encode()))


def _phrased(question: Question, text: str) -> _Phrasing:
    is_yes_no = sorted(question.choices) == ["no", "yes"]
    if is_yes_no and not ASKS.search(text):
        # Asked for yes or no to a statement, the model denies even what it finds true.
        words = ["True" if choice == "yes" else "False" for choice in question.choices]
        return _Phrasing(_frame("statement", statement=text), "", words)
    words = [choice.title() for choice in question.choices] if is_yes_no else question.choices
    # The model leans to what is listed first, which should not be the worst label.
    best_first = words[::-1] if question.passing else words
    listed = _listed(("Yes", "No") if is_yes_no else best_first)
    if SAME in question.choices:
        # Choosing at once, the model goes by position. After a bare "Answer:", it may name the
        # response that its reason faults.
        asked = _frame("question", question=text, choices=_frame("compare", choices=listed))
        return _Phrasing(asked, _frame("better"), words, _frame("difference"))
    asked = _frame("question", question=text, choices=listed)
    # Left to open its reply, the model spends most of its probability on "The" and "Answer".
    return _Phrasing(asked, _frame("answer"), words)


def _answer(
    model: Model,
    system: Message,
    material: Sequence[Section],
    tags: Sequence[str],
    question: Question,
    explain_all: bool,
) -> dict[str, Any]:
    asked, opening, words, reason = _phrased(question, prompts.as_text(question.text, tags))
    messages = [system, ("user", f"{_fenced(material, tags)}\n{asked}")]
    prompt = model.tokens(messages, opening)
    model.make_room(prompt, MIN_REPLY_TOKENS)
    if reason:
        reason += f" {_reason(model, messages, reason)}"
        prompt = model.tokens(messages, f"{reason}\n{opening}")
    word = likeliest(words, lambda path: model.next_tokens([*prompt, *path]))
    if word is None:
        raise RowError(ErrorKind.BAD_REPLY, f"the judge answered with none of {', '.join(words)}")
    choice = question.choices[words.index(word)]
    answer = {"choice": choice, "reasoning": reason, "quotes": dict.fromkeys(question.quotes)}
    if not reason and (explain_all or choice not in question.passing):
        answer |= _explained(model, messages, f"{opening} {word}".strip(), material, question)
    return answer


def _explained(
    model: Model,
    messages: Sequence[Message],
    answer: str,
    material: Sequence[Section],
    question: Question,
) -> dict[str, Any]:
    said = _frame("reason", answer=answer)
    reason, quotes = _reason(model, messages, said), {}
    source = " or ".join(section.tag for section in material if not section.background)
    for name in question.quotes:
        quote = _frame("quote", name=name.replace("_", " "), source=source)
        quotes[name] = _quote(model, model.tokens(messages, f"{said} {reason}\n{quote}"), material)
    return {"reasoning": reason, "quotes": quotes}


def _reason(model: Model, messages: Sequence[Message], said: str) -> str:
    """One sentence, never empty. A full stop inside a quotation does not end it."""
    options = {"grammar": r'root ::= " " [^\n. ] .*', "stop": [". ", "\n"]}
    text = ""
    for _ in range(MAX_REASON_PIECES):
        piece = model.complete(model.tokens(messages, said + text), REASON_TOKENS, **options)
        text += piece.text.rstrip()
        if not piece.finished:
            break
        text += "" if text.endswith((".", '."')) else "."
        if text.count('"') % 2 == 0:
            return text.strip()
    return text.strip() + "…"


def _quote(model: Model, prompt: Sequence[int], material: Sequence[Section]) -> str | None:
    text = model.complete(prompt, QUOTE_TOKENS, stop=['"', "\n"]).text.strip()
    copies = (text, text.rstrip(".,"))
    return next((c for c in copies if c and any(c in s.text for s in material)), None)


def _write(
    model: Model, messages: Sequence[Message], settings: ModelSettings, **options: Any
) -> str:
    config = options_of(settings)
    options |= {ours: config[name] for name, ours in SAMPLING.items() if name in config}
    prompt = model.tokens(messages)
    room = max(model.max_context - len(prompt) - 1, MIN_REPLY_TOKENS)
    limit = min(config.get("max_output_tokens") or REPLY_TOKENS, room)
    reply = model.complete(prompt, limit, **options)
    if not reply.finished:
        raise RowError(ErrorKind.TRUNCATED, f"the model's reply did not end in {limit:,} tokens")
    return reply.text


def _message(content: Content) -> Message:
    if content.media:
        raise _no_media()
    role = {"model": "assistant", "system": "system"}.get(content.role, "user")
    only_text = all(isinstance(part, str) for part in content.parts)
    return role, content.text if only_text else render_conversation([content])


def _system(instruction: str, settings: ModelSettings) -> Message:
    return "system", "\n\n".join(filter(None, [system_instruction(settings), instruction]))


def _tags(material: Sequence[Section]) -> list[str]:
    if any(section.media for section in material):
        raise _no_media()
    return [section.tag for section in material]


def _no_media() -> RowError:
    return RowError(
        ErrorKind.BAD_ROW,
        "the row holds an image or a video, and the embedded judge reads only text; "
        "name another with --judge",
    )


def _fenced(material: Sequence[Section], tags: Sequence[str]) -> str:
    return "\n".join(prompts.fenced(section, tags) for section in material)


def _listed(choices: Sequence[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def _frame(file: str, /, **values: str) -> str:
    return prompts.fill(prompts.load(f"embedded_{file}.txt"), values)


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
