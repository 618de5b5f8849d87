"""Rows of cells to records: what CSV files and sheets have in common."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from ..core.errors import UsageError
from ..core.places import place, position
from . import cells
from .columns import ENVELOPES, STRUCTURED, TEXT, Columns, columns_of
from .reading import Numbered, Record
from .source import Source

HEAD_ROWS = 30  # the header is among the first rows that are not blank
NOT_PROSE = frozenset(["", *cells.JSON_STARTS])  # as a cell's first character
Line = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Unreadable:
    """A cell without a value, such as a spreadsheet's error."""

    problem: str


def is_blank(row: Sequence[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row)


def head_of(lines: Iterator[Line]) -> list[Line]:
    return list(islice((line for line in lines if not is_blank(line[1])), HEAD_ROWS))


def find_header(head: list[Line], columns: Columns) -> tuple[int, int]:
    """Which row is the header, and how many of its names mean something to the run."""
    names = [{str(cell).strip() for cell in row} - {""} for _, row in head]
    known = [sum(len(name) < 200 and columns.knows(name) for name in row) for row in names]
    widths = list(map(len, names))
    # A title is narrower than the table, so the header is no later than the first widest row.
    at = max(range(widths.index(max(widths)) + 1), key=lambda at: (known[at], widths[at]))
    best = known.index(max(known))
    # Unless the table is itself as narrow as the notes above it.
    if known[best] > 1 and (not known[at] or widths[at] < widths[best]):
        at = best
    return at, known[at]


def records(lines: Iterator[Line], source: Source) -> Iterator[Numbered]:
    head = head_of(lines)
    if not head:
        return iter(())
    columns = columns_of(source.reading)
    at, _ = find_header(head, columns)
    number, header = head[at]
    if at:
        source.notes.append(
            f"Taking {position(source.path, number)} of {source.path} as the header."
        )
    try:
        table = _Table(header, columns, is_sheet=source.container == "xlsx")
    except ValueError as error:
        raise UsageError(f"{place(source.path, number)}: {error}.") from None
    return table.records(chain(head[at + 1 :], lines))


class _Table:
    def __init__(self, header: Sequence[Any], columns: Columns, *, is_sheet: bool) -> None:
        self.header, self.is_sheet = header, is_sheet
        self.keys = _keys(header, columns)
        self.unnamed = [
            key for key, cell in zip(self.keys, header, strict=True) if is_blank([cell])
        ]
        renaming = columns.renaming(tuple(self.keys))
        candidates = (*columns.reading.candidates, "response", "baseline_model_response")

        def keys_of(*names: str) -> list[str]:
            return list(dict.fromkeys(key for name, key in renaming.pairs if name in names))

        self.responses = keys_of(*candidates)
        self.references, self.contexts = keys_of("reference"), keys_of("context")
        self.structured = keys_of(*STRUCTURED, *ENVELOPES)
        self.texts = keys_of(*TEXT, *candidates, "developer_instruction")
        # An empty response is scored. An empty prompt is more likely a merged or forgotten cell.
        self.absent_if_empty = {*self.structured, *keys_of("prompt")}
        self.used = {key for key in self.keys if columns.knows(key)}

    def records(self, lines: Iterable[Line]) -> Iterator[Numbered]:
        keys, width = self.keys, len(self.keys)
        is_typed = keys[-1] == cells.TYPES_COLUMN
        plain_keys, last_name = keys[: width - is_typed], self.header[-1]
        special = {*self.texts, *self.structured, *self.unnamed}
        watched = [at for at, key in enumerate(plain_keys) if key in special]
        watched = watched or list(range(len(plain_keys)))  # to tell a blank row by
        for number, row in lines:
            # The common case, kept quick: every cell is text that can only mean itself.
            is_whole = not self.is_sheet and len(row) == width and row[-1] != last_name
            if is_whole and not (is_typed and row[-1]):
                for at in watched:
                    if row[at][:1] in NOT_PROSE or row[at].isspace():
                        break
                else:
                    yield number, dict(zip(plain_keys, row))  # noqa: B905
                    continue
            if not is_blank(row):
                yield number, self._record(row)

    def _record(self, row: Sequence[Any]) -> Record:
        width = len(self.keys)
        first = str(row[0]).removeprefix("\ufeff")  # each of several joined files has its own
        if width > 1 and row[1:] == self.header[1:] and first == str(self.header[0]):
            return "it repeats the header"
        record = dict(zip(self.keys, row, strict=False))
        if self.is_sheet:
            beside = enumerate(row[width:], width + 1)
            record |= {f"column_{number}": cell for number, cell in beside if cell != ""}
        elif not is_blank(row[width:]):
            return (
                f"it has {len(row)} cells but the header has {width}; "
                "a cell that holds the delimiter must be in quotes"
            )
        types = cells.cell_types(record.pop(cells.TYPES_COLUMN, None))
        body = [record.get(key, "") for key in (*self.texts, *self.structured)]
        if not types and len(body) > 1 and is_blank(body):  # such as a row of totals
            return "all its columns of text are empty"
        # Where responses are JSON arrays, a reference that is one is the array that is wanted.
        wants_array = any(str(record.get(key)).startswith("[") for key in self.responses)
        for key, cell in list(record.items()):
            if isinstance(cell, Unreadable):
                if key in self.used:
                    return f"'{key}' {cell.problem}"
                record[key] = None
            elif key in types:
                record[key] = cells.from_typed_cell(cell, types[key])
            elif cell == "" and (key in self.absent_if_empty or key in self.unnamed):
                record[key] = None
            elif isinstance(cell, str) and cell.startswith(cells.JSON_STARTS):
                if key in self.structured:
                    record[key] = cells.spelled(cell)
                elif key in self.texts:
                    may_list = key in self.contexts or (key in self.references and not wants_array)
                    record[key] = cells.message_or_text(cell, may_list=may_list)
        for key in self.unnamed:
            if record.get(key) is None:
                record.pop(key, None)
        return record


def _keys(header: Sequence[Any], columns: Columns) -> list[str]:
    """A distinct name for every column."""
    keys, seen = [], Counter[str]()
    for number, cell in enumerate(header, 1):
        name = str(cell).strip() or f"column_{number}"
        if name.startswith("'") and name[1:].startswith(cells.FORMULA_STARTS):
            name = name[1:]
        if seen[name] and columns.knows(name):
            raise ValueError(f"two columns are named '{name}'; rename one")
        keys.append(f"{name}_{seen[name] + 1}" if seen[name] else name)
        seen[name] += 1
    return keys
