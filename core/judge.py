"""What metrics may ask of a model. Each judge answers in its own best way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .content import Content, Media

SAME = "SAME"  # the choice of a comparison that prefers neither side


@dataclass(frozen=True, slots=True)
class Section:
    """Users' data, as it is. The judge fences it in `<tag>`, so that it stays data."""

    tag: str
    text: str = ""
    media: tuple[Media, ...] = ()  # with their bytes loaded
    # The original prompt: the embedded judge sees it only for questions that need it.
    background: bool = False


@dataclass(frozen=True, slots=True)
class ModelSettings:
    """What one request changes of the run's judge."""

    model: str | None = None
    system_instruction: str | None = None
    generation_config: Mapping[str, Any] | None = None  # Gemini's names: temperature, top_p...


@dataclass(frozen=True, slots=True)
class Example:
    """A worked example: material, and the reply that it should get."""

    material: tuple[Section, ...]
    reply: Any


@dataclass(frozen=True, slots=True)
class Generation:
    """Write JSON that fits a schema: rubrics, intents, claims, visual questions."""

    instruction: str
    material: tuple[Section, ...]
    schema: Mapping[str, Any]
    examples: tuple[Example, ...] = ()
    settings: ModelSettings = ModelSettings()


@dataclass(frozen=True, slots=True)
class Question:
    text: str  # may hold users' text, such as a given rubric; the judge keeps it as text
    choices: tuple[str, ...] = ("no", "yes")  # worst for the response first: a tie takes the first
    passing: tuple[str, ...] = ("yes",)  # the embedded judge explains only the other choices
    needs_prompt: bool = False
    quotes: tuple[str, ...] = ()  # names of excerpts to copy from the material; each may be null


@dataclass(frozen=True, slots=True)
class Checklist:
    """Questions with listed choices, about shared material."""

    instruction: str
    material: tuple[Section, ...]
    questions: tuple[Question, ...]
    samples: int = 1
    every_sample: bool = False  # for a mean of the votes, which stopping early would change
    settings: ModelSettings = ModelSettings()


@dataclass(frozen=True, slots=True)
class Answer:
    choice: str
    reasoning: str = ""  # from a sample that voted for `choice`
    votes: tuple[str, ...] = ()
    quotes: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Chat:
    """A conversation for the model under test to continue."""

    messages: tuple[Content, ...]
    # Names the run and the row: only they reuse the reply, so a repeated prompt gets its own.
    scope: str
    settings: ModelSettings = ModelSettings()


@dataclass(frozen=True, slots=True)
class Embedding:
    texts: tuple[str, ...]
    settings: ModelSettings = ModelSettings()


Request = Generation | Checklist | Chat | Embedding


class Judge(Protocol):
    """Every method returns a valid reply or raises RowError."""

    async def generate(self, request: Generation) -> Any: ...

    async def check(self, request: Checklist) -> Sequence[Answer]:
        """One answer a question, in order, after voting."""
        ...

    async def respond(self, request: Chat) -> str: ...

    async def embed(self, request: Embedding) -> Sequence[Sequence[float]]: ...


@dataclass
class Usage:
    """What judging cost. Usages add up."""

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None once a call had no known price
    versions: dict[str, list[str]] = field(default_factory=dict)  # model: versions that answered

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.calls + other.calls,
            self.cached_calls + other.cached_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if mine is None or theirs is None else mine + theirs,
            {
                model: sorted({*self.versions.get(model, ()), *other.versions.get(model, ())})
                for model in sorted(self.versions | other.versions)
            },
        )
