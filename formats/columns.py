"""The user's column names to ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..core.names import ABSENT, find_name, fold, follow
from .reading import Reading

TEXT = ("prompt", "response", "reference", "context", "source", "baseline_model_response")
# These never hold plain text, so JSON text in them can only mean the value that it spells.
STRUCTURED = (
    "history",
    "rubric_groups",
    "tool_declarations",
    "intermediate_events",
    "agent_eval_data",
    "predicted_trajectory",
    "reference_trajectory",
    "references",
    "agent_info",
)
CONVERSATIONS = ("messages", "conversation", "conversations", "turns", "contents")
# What `shapes` takes apart.
ENVELOPES = (*CONVERSATIONS, "request", "body", "responses")
OURS = ("id", "developer_instruction", *TEXT, *STRUCTURED, *ENVELOPES)

ALIASES = {
    "id": ("eval_case_id", "custom_id"),
    "prompt": ("user_input", "input", "query", "question"),
    "response": ("prediction", "actual_output", "model_response", "answer", "output"),
    "responses": ("model_responses",),
    "reference": (
        "ground_truth",
        "ground_truths",
        "expected_output",
        "expected_response",
        "expected_answer",
        "reference_answer",
        "reference_response",
    ),
    "context": ("retrieved_contexts", "retrieval_context", "contexts"),
    "history": ("conversation_history", "chat_history"),
    "developer_instruction": ("system_instruction", "system_prompt", "instruction"),
    "tool_declarations": ("tool_definitions",),
    "agent_eval_data": ("agent_data",),
    "reference_trajectory": ("expected_tool_use",),
}
# Question-answering sets keep the right answer under these names, so they are the response
# only beside a reference.
RESPONSE_OR_REFERENCE = ("answer", "output")
VAGUE = (*RESPONSE_OR_REFERENCE, "instruction")  # they yield to any other alias
HOLD_A_PROMPT = (*CONVERSATIONS, "request", "body", "agent_eval_data")


SPELLINGS = {fold(name): name for name in OURS}
MEANINGS = SPELLINGS | {fold(alias): name for name, names in ALIASES.items() for alias in names}


@dataclass(frozen=True)
class Renaming:
    """What to do with every row that has one set of keys."""

    pairs: tuple[tuple[str, str], ...]  # (name in the row, key in the record)
    paths: tuple[tuple[str, str], ...]  # (name in the row, dotted path into the record)
    notes: tuple[str, ...]
    changes: bool

    def __call__(self, record: dict[str, Any]) -> dict[str, Any]:
        if not self.changes:
            return record
        row = {name: record[key] for name, key in self.pairs}
        for name, path in self.paths:
            if (value := follow(record, path)) is not ABSENT:
                row[name] = value
        return row

    def names_of(self, key: str) -> list[str]:
        return [name for name, source in self.pairs if source == key]


class Columns:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.renaming = lru_cache(maxsize=256)(self._renaming)
        self.holds_text = lru_cache(maxsize=256)(self._holds_text)
        named = (*reading.columns.values(), *reading.candidates, *reading.names)
        self._named = {fold(part) for name in named for part in (name, name.partition(".")[0])}

    def knows(self, key: str) -> bool:
        return fold(key) in MEANINGS or fold(key) in self._named

    def _holds_text(self, key: str) -> bool:
        named = (*self.reading.candidates, *self.reading.columns.values())
        return MEANINGS.get(fold(key)) in TEXT or fold(key) in map(fold, named)

    def holds_case(self, key: str) -> bool:
        """Whether it is a part of a case, and not something that a whole set might have too."""
        return self.knows(key) and MEANINGS.get(fold(key)) not in ("id", "source")

    def _renaming(self, keys: tuple[str, ...]) -> Renaming:
        """Raises ValueError when two columns answer to one name."""
        reading = self.reading
        given = {SPELLINGS.get(fold(n), n): path for n, path in reading.columns.items()}
        wanted = given | {name: name for name in reading.candidates if name not in given}
        taken = {name: key for name, path in wanted.items() if (key := _find(keys, path))}
        for name in OURS:
            if name not in wanted and (key := _find(keys, name)):
                is_reassigned = any(taken.get(other) == key for other in given)
                if not is_reassigned:
                    taken[name] = key
        notes = list(_take_aliases(keys, taken, given))
        for name in reading.names:
            if name not in taken and name not in given and name not in OURS:
                wanted[name] = name
                if key := _find(keys, name):
                    taken[name] = key
        pairs = []
        for key in keys:
            names = [name for name, source in taken.items() if source == key]
            displaced = key in taken or key in given
            pairs += [(name, key) for name in names or [f"original_{key}" if displaced else key]]
        paths = tuple((n, path) for n, path in wanted.items() if n not in taken and "." in path)
        changes = bool(paths) or any(name != key for name, key in pairs)
        return Renaming(tuple(pairs), paths, tuple(notes), changes)


@lru_cache(maxsize=16)
def columns_of(reading: Reading) -> Columns:
    return Columns(reading)


def _take_aliases(
    keys: tuple[str, ...], taken: dict[str, str], given: Mapping[str, str]
) -> Iterable[str]:
    """Adds to `taken` the other tools' names that leave no doubt, and says what it did."""
    free = {fold(key): key for key in keys if key not in taken.values()}
    has_reference = "references" in taken or "reference" in taken
    has_reference |= any(fold(alias) in free for alias in ALIASES["reference"])
    for name, aliases in ALIASES.items():
        if name in taken or name in given:
            continue
        found = [free[fold(alias)] for alias in aliases if fold(alias) in free]
        found = [key for key in found if fold(key) not in VAGUE] or found
        if not found:
            continue
        doubtful = (
            len(found) > 1
            or (fold(found[0]) in RESPONSE_OR_REFERENCE and not has_reference)
            or (fold(found[0]) == "input" and "instruction" in free)  # half of an Alpaca prompt
        )
        if doubtful:
            listed = " or ".join(f"'{key}'" for key in found)
            yield f"Not taking {listed} as {name}: to do so, pass --columns {name}={found[0]}."
        else:
            taken[name] = found[0]
            yield f"Taking '{found[0]}' as {name}."
    if "retrievalcontext" in free and fold(taken.get("context", "")) == "context":  # DeepEval's two
        key = free["retrievalcontext"]
        yield f"Not taking '{key}' as context: to do so, pass --columns context={key}."
    has_prompt = "prompt" in taken or "prompt" in given
    has_prompt |= any(fold(alias) in free for alias in ALIASES["prompt"])
    if "source" in taken and not has_prompt and taken.keys().isdisjoint(HOLD_A_PROMPT):
        taken["prompt"] = taken["source"]
        yield f"Taking '{taken['source']}' as prompt too, since there is no other."


def _find(keys: tuple[str, ...], name: str) -> str | None:
    try:
        return find_name(keys, name)
    except ValueError as error:
        raise ValueError(f"{error}: choose with --columns") from None
