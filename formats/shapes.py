"""Records of any shape to flat rows under our column names."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from ..core.case import CANDIDATE_FIELDS, Batch, Row
from ..core.content import decoded, field_of, is_message
from ..core.errors import ErrorKind, RowError
from ..core.names import fold
from ..core.places import place
from . import chats, eval_sets
from .cells import as_text, is_printed, spelled
from .columns import ENVELOPES, MEANINGS, STRUCTURED, TEXT, columns_of
from .reading import Reading, Record
from .values import plain_record


def batch_of(records: Iterable[Any], reading: Reading, first_row: int = 0) -> Batch:
    """A batch from dicts in any of the shapes that a file may have, a row for each."""
    return Shaper(reading).batch(list(map(plain_record, records)), first_row)


class Shaper:
    def __init__(self, reading: Reading) -> None:
        self.columns = columns_of(reading)
        self.responses = tuple(dict.fromkeys((*reading.candidates, "response")))
        self.texts = frozenset((*TEXT, *self.responses))
        self.special = frozenset((*ENVELOPES, *eval_sets.KEYS, "references", "agent_info")) | {
            f"{name}_error" for name in self.responses
        }
        self.notes: dict[str, None] = {}  # in the order in which they arose

    def batch(
        self, records: list[Record], first_row: int, source: str = "", lines: Sequence[int] = ()
    ) -> Batch:
        batch = Batch(first_row, [], source=source, lines=list(lines))
        if flat := self._flat(records):
            batch.rows = flat
            return batch
        for offset, record in enumerate(records):
            row = self._row(record)
            if isinstance(row, str):
                where = place(source, lines[offset]) if lines else f"row {first_row + offset}"
                batch.errors[offset] = RowError(ErrorKind.BAD_ROW, f"{where}: {row}")
            batch.rows.append({} if isinstance(row, str) else row)
        return batch

    def _flat(self, records: list[Any]) -> list[Row] | None:
        """The rows, if all have the same columns of plain text: the common case, kept quick."""
        if set(map(type, records)) != {dict}:
            return None
        keys = tuple(records[0])
        if list(chain.from_iterable(records)) != list(keys) * len(records):
            return None
        if set(map(len, records)) != {len(keys)}:
            return None
        try:
            renaming = self.columns.renaming(keys)
        except ValueError:
            return None
        if renaming.paths or any(name in self.special for name, _ in renaming.pairs):
            return None
        for name, key in renaming.pairs:
            if name in self.texts and set(map(type, map(itemgetter(key), records))) - PLAIN:
                return None
            if name in NEVER_TEXT and any(map(is_printed, map(itemgetter(key), records))):
                return None
        self.notes.update(dict.fromkeys(renaming.notes))
        return list(map(renaming, records)) if renaming.changes else records

    def _row(self, record: Record) -> Record:
        cases = eval_sets.cases_of(record)
        if len(cases) != 1:
            return f"it holds {len(cases)} cases; keep eval sets in files of their own"
        if isinstance(case := cases[0], str):
            return case
        try:
            renaming = self.columns.renaming(tuple(case))
            self.notes.update(dict.fromkeys(renaming.notes))
            row = renaming(case)
            if printed := [name for name in NEVER_TEXT.intersection(row) if is_printed(row[name])]:
                row = row | {name: spelled(row[name]) for name in printed}
            is_flat = all(type(row.get(name)) in PLAIN for name in self.texts)
            return row if is_flat and self.special.isdisjoint(row) else self._flatten(dict(row))
        except ValueError as error:
            return str(error)
        except (TypeError, KeyError, AttributeError, IndexError) as error:
            return f"its messages are not in a known form ({error!r})"

    def _flatten(self, row: Row) -> Row:
        reading = self.columns.reading
        named = {*reading.candidates, *reading.names, *reading.columns}
        kept = {name: row[name] for name in ENVELOPES if name in named and name in row}
        _take_responses(row)
        if note := chats.unpack(row, self.responses):
            self.notes[note] = None
        _take_agent_info(row)
        _take_references(row)
        for name in self.responses:
            _settle_response(row, name)
        for name in self.texts:
            if isinstance(row.get(name), int | float):
                row[name] = as_text(row[name])
        return row | kept


PLAIN = {str, type(None)}
NEVER_TEXT = frozenset((*STRUCTURED, *ENVELOPES))


def _take_responses(row: Row) -> None:
    """The SDK's and Bedrock's list of candidates becomes response, response_2 and so on."""
    items = row.get("responses")
    if isinstance(items, list) and all(isinstance(i, dict) and "response" in i for i in items):
        del row["responses"]
        for number, item in enumerate(items, 1):
            chats.fill(row, "response" if number == 1 else f"response_{number}", item["response"])


def _take_agent_info(row: Row) -> None:
    info = decoded(row.get("agent_info"))
    if not isinstance(info, dict):
        return
    agents = info.get("agents") or {}
    root = agents.get(field_of(info, "root_agent_id")) or next(iter(agents.values()), info)
    chats.fill(row, "developer_instruction", root.get("instruction"))
    tools = [
        tool
        for agent in agents.values() or [info]
        for tool in agent.get("tools") or field_of(agent, "tool_declarations") or []
    ]
    chats.fill(row, "tool_declarations", tools or None)


def _take_references(row: Row) -> None:
    reference = row.get("reference")
    if isinstance(reference, dict) and is_message(reference.get("response")):
        row["reference"] = reference = reference["response"]
    if row.get("references") is None:
        return
    more = row["references"]
    if isinstance(more, str) and isinstance(listed := decoded(more), list):
        more = listed
    merged = []
    for value in (reference, more):
        for item in value if isinstance(value, list) else [value]:
            if item not in (None, "") and item not in merged:
                merged.append(item)
    row["reference"] = merged


def _settle_response(row: Row, name: str) -> None:
    value = row.get(name)
    if value == "" and row.get(f"{name}_error"):
        row[name] = None  # the generation failed, and a cell cannot be null
    elif isinstance(value, dict) and not is_message(value):
        own = {MEANINGS.get(fold(key), key): key for key in value}
        # Not `answer` or `instruction`: a model's JSON output may well have those.
        if any(key in value for key in CANDIDATE_FIELDS) or "agent_eval_data" in own:
            fields = {field: key for field, key in own.items() if field in CANDIDATE_FIELDS}
            row[name] = value | {f: value[key] for f, key in fields.items() if f not in value}
