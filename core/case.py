"""Rows as metrics see them. A field is parsed only when a metric asks for it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .content import Content, is_message, parse_column
from .errors import ErrorKind, RowError
from .places import place
from .rubric import Rubric, parse_rubric_groups
from .storage import Storage
from .trace import (
    Agent,
    Trace,
    final_answer,
    parse_agent_events,
    parse_events,
    parse_tools,
    parse_trace,
)

T = TypeVar("T")
Row = dict[str, Any]

# What a candidate may hold of its own when it is a record and not just a response.
CANDIDATE_FIELDS = frozenset(
    {
        "response",
        "intermediate_events",
        "agent_eval_data",
        "predicted_trajectory",
        "developer_instruction",
        "tool_declarations",
    }
)
DEEDS = ("response", "intermediate_events", "predicted_trajectory")


@dataclass
class Batch:
    """Consecutive rows of one file: the element that flows through the graph."""

    first_row: int
    rows: list[Row]  # JSON values under canonical column names; {} where the row is in `errors`
    errors: dict[int, RowError] = field(default_factory=dict)  # unreadable rows, by offset
    source: str = ""
    lines: list[int] = field(default_factory=list)  # where each row starts in the source
    storage: Storage | None = None  # reaches the media that rows name
    media_root: str | None = None  # media lies under this; None allows inline media only
    media_read: dict[str, str | None] = field(default_factory=dict)  # versions, by address
    run_rows: int | None = None  # in the whole run, where that is known

    @property
    def id(self) -> str:
        return f"{self.first_row:010d}"

    def row_ids(self) -> list[str]:
        """Each row's `id` column as text, or else its number."""
        ids = (row.get("id") for row in self.rows)
        return [
            str(number if id is None or id == "" else id)
            for number, id in enumerate(ids, self.first_row)
        ]


@dataclass(slots=True)
class Case:
    """One candidate's side of one row. Reading a field that is absent or broken raises RowError."""

    batch: Batch
    offset: int
    candidate: str = "response"

    @property
    def row(self) -> Row:
        if self.offset in self.batch.errors:
            raise self.batch.errors[self.offset]
        return self.batch.rows[self.offset]

    def of(self, candidate: str) -> "Case":
        """The same row from another candidate's side."""
        return Case(self.batch, self.offset, candidate)

    def get(self, name: str) -> Any:
        """The raw value of a column, the candidate's own where it has one; None when absent."""
        row = self.row
        if name not in CANDIDATE_FIELDS:
            return row.get(name)
        own = row.get(self.candidate)
        if own is None and name in DEEDS:
            # A trace or events beside a candidate that never answered are not its work.
            if failure := row.get(f"{self.candidate}_error"):
                raise self.error(ErrorKind.MISSING_FIELD, f"'{self.candidate}' failed: {failure}")
            if self.candidate != "response":
                raise self.error(ErrorKind.MISSING_FIELD, f"'{self.candidate}' is missing")
        if isinstance(own, dict) and _is_record(own, row.get("reference")):
            return own.get(name, None if name == "response" else row.get(name))
        return own if name == "response" else row.get(name)

    def parse(self, name: str, parser: Callable[[Any], T]) -> T:
        """A required column, through a parser."""
        value = self.get(name)
        column = self.candidate if name == "response" else name
        if value is None:
            raise self.error(ErrorKind.MISSING_FIELD, f"'{column}' is missing")
        try:
            return parser(value)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            kind = ErrorKind.BAD_REFERENCE if name.startswith("reference") else ErrorKind.BAD_ROW
            raise self.error(kind, f"'{column}' cannot be read: {error}") from error

    def error(self, kind: ErrorKind, problem: str) -> RowError:
        """An error that says where the row is."""
        batch = self.batch
        if batch.lines:
            return RowError(kind, f"{place(batch.source, batch.lines[self.offset])}: {problem}")
        return RowError(kind, f"row {batch.first_row + self.offset}: {problem}")

    def messages(self, name: str, role: str) -> tuple[Content, ...]:
        """A column's messages. JSON that is no message is text."""
        if name in ("history", "intermediate_events"):
            return self.parse(name, parse_events if name == "history" else parse_agent_events)
        may_list = name in ("reference", "context", "developer_instruction")
        return self.parse(name, lambda value: parse_column(value, role, may_list=may_list))

    def text(self, name: str) -> str:
        """Any column as text; of several messages, the last one that has any."""
        value = self.get(name)
        if isinstance(value, str):
            return value
        if name == "context":
            return self.context
        if name == "developer_instruction":
            return "\n".join(message.text for message in self.messages(name, "system"))
        if name == "prompt":
            asked = [message for message in self.conversation if message.role == "user"]
            return (asked or self.conversation)[-1].text
        if name in (self.candidate, "response", "baseline_model_response"):
            return self._answer(name)
        return next((m.text for m in reversed(self.messages(name, "model")) if m.text), "")

    def _answer(self, name: str) -> str:
        """The text of the reply that ends the column, or else of the one that ends the trace."""
        is_traced = name == "response" and self._is_only_traced(name)
        answer = final_answer(self.trace.answered if is_traced else self.messages(name, "model"))
        if answer is None or (answer.media and not answer.text):
            column = (
                "agent_eval_data" if is_traced else self.candidate if name == "response" else name
            )
            raise self.error(ErrorKind.MISSING_FIELD, f"'{column}' does not end in a text answer")
        return answer.text

    def _is_only_traced(self, name: str) -> bool:
        return self.get(name) is None and bool(self.get("agent_eval_data"))

    @property
    def prompt(self) -> str:
        return self.text("prompt")

    @property
    def response(self) -> str:
        return self.text("response")

    @property
    def references(self) -> list[str]:
        """One or more references, none of them empty."""
        response = self.row.get(self.candidate)
        # Where the response is a JSON array, a list is the array that is wanted.
        may_list = not isinstance(response, list) or any(map(is_message, response))
        given = self.parse("reference", lambda v: parse_column(v, "model", may_list=may_list))
        texts = [message.text for message in given if message.text.strip()]
        if not texts:
            raise self.error(ErrorKind.MISSING_FIELD, "'reference' is empty")
        return texts

    @property
    def context(self) -> str:
        """The context, its passages set apart by blank lines."""
        return "\n\n".join(passage.text for passage in self.messages("context", "user"))

    @property
    def conversation(self) -> tuple[Content, ...]:
        """Everything before the response: the history, then the prompt."""
        if self._is_only_traced("prompt"):
            events = self.trace.answered
            if asked := [at for at, event in enumerate(events) if event.role == "user"]:
                return events[: asked[-1] + 1]
        history = self.get("history")
        earlier = self.parse("history", parse_events) if history else ()
        return (*earlier, *self.messages("prompt", "user"))

    @property
    def rubric_groups(self) -> dict[str, tuple[Rubric, ...]]:
        return self.parse("rubric_groups", parse_rubric_groups) if self.get("rubric_groups") else {}

    @property
    def trace(self) -> Trace:
        """`agent_eval_data`, or else the trace that the row's other columns spell out."""
        if self.get("agent_eval_data"):
            trace = self.parse("agent_eval_data", parse_trace)
            if trace.agents:
                return trace
            agent = self._agent()
            return Trace((agent,) if agent.instruction or agent.tools else (), trace.events)
        events = [*self.conversation] if self.get("prompt") is not None else []
        for name in ("intermediate_events", "response"):
            if self.get(name) is not None:
                events += self.messages(name, "model")
        return Trace((self._agent(),), tuple(events))

    def _agent(self) -> Agent:
        instruction, tools = "developer_instruction", "tool_declarations"
        return Agent(
            "agent",
            instruction=self.text(instruction) if self.get(instruction) else "",
            tools=self.parse(tools, parse_tools) if self.get(tools) else (),
        )


def _is_record(value: dict[str, Any], reference: Any) -> bool:
    """A structured answer may have a key called `response`, but then so has its reference."""
    expected = reference if isinstance(reference, dict) else ()
    return any(key in CANDIDATE_FIELDS and key not in expected for key in value)


class Cases(list[Case]):
    """The cases of one candidate in one batch, with room for work that several metrics share."""

    def __init__(self, cases: Iterable[Case]) -> None:
        super().__init__(cases)
        self._shared: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, batch: Batch, candidate: str = "response") -> "Cases":
        return cls(Case(batch, offset, candidate) for offset in range(len(batch.rows)))

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]
