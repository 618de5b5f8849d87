"""A JSON document, a row at a time: an array, an object that wraps one, or a run of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ..core.errors import UsageError
from .columns import Columns, columns_of
from .json_lines import parse_row
from .reading import MAX_ROW_BYTES, SLICE_BYTES, TOO_DEEP, Numbered, Records, too_large
from .source import Source
from .values import plain_record

SPACES = " \t\r\n"
SPACE = re.compile(f"[{SPACES}]*")
ARRAY_OF_OBJECTS = re.compile(r"\[\s*\{")
DECODER = json.JSONDecoder()
LOOKAHEAD = 1024


def holds_lines(source: Source) -> bool:
    """Whether it is JSON Lines. The ending alone does not say: each gets saved under both."""
    with source.open() as file:
        head = file.read(SLICE_BYTES).decode(source.encoding, "replace").lstrip()
    first, _, rest = head.partition("\n")
    if first.startswith("[") or first.strip() == "{" or re.search(r"\}\r+\{", first):
        return False
    is_whole = first.rstrip().endswith("}") and rest.lstrip().startswith("{")
    return is_whole or source.container == "jsonl"


def records(source: Source) -> Records:
    with source.open_text() as text:
        scanner, columns = _Scanner(text, source.path), columns_of(source.reading)
        while first := scanner.peek():
            if first == "[":
                yield from _items(scanner, columns)
            elif first == "{":
                yield from _object(scanner, source)
            else:
                raise scanner.invalid("expected an array or an object")


def _items(scanner: "_Scanner", columns: Columns) -> Iterator[Numbered]:
    for _ in scanner.elements("]"):
        yield scanner.line, parse_row(scanner.value()[1].encode(), columns)


def _object(scanner: "_Scanner", source: Source) -> Iterator[Numbered]:
    """The rows in the object's one list of objects, unless it is itself a row."""
    columns = columns_of(source.reading)
    line, start = scanner.line, scanner.consumed
    members, wrapper, is_row = {}, None, False
    for _ in scanner.elements("}"):
        key, _ = scanner.value()
        if not isinstance(key, str) or not scanner.take(":"):
            raise scanner.invalid("expected a name in quotes and a colon")
        is_row = is_row or columns.holds_case(key)
        may_wrap = not is_row and scanner.sees(ARRAY_OF_OBJECTS)
        if wrapper and (is_row or may_wrap):
            raise UsageError(
                f"{source.path} has both '{wrapper}' and '{key}' at its top, so it is not clear "
                "which are the rows. Save the rows alone, as an array or as JSON Lines."
            )
        if may_wrap:
            wrapper = key
            source.notes.append(f"Taking the rows of {source.path} from its list '{key}'.")
            yield from _items(scanner, columns)
        else:
            members[key], _ = scanner.value()
            if not wrapper and scanner.consumed - start > MAX_ROW_BYTES:
                raise too_large(source.path, line)
    if not wrapper:
        yield from ((line, plain_record(row)) for row in _rows_of(members, columns))


def _rows_of(members: dict[str, Any], columns: Columns) -> list[Any]:
    """The object as one row, unless it is a whole table, as pandas and Ragas write one."""
    match members:
        case {"columns": list(names), "data": list(rows)} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    cells = list(members.values())
    if cells and all(isinstance(cell, dict) and cell for cell in cells):
        if all(cell.keys() == cells[0].keys() for cell in cells) and "".join(cells[0]).isdigit():
            return [{name: column[key] for name, column in members.items()} for key in cells[0]]
        if not any(map(columns.knows, members)) and any(map(columns.holds_case, cells[0])):
            return [{"id": key} | row for key, row in members.items()]
    are_lists = all(isinstance(c, list) and len(c) == len(cells[0]) for c in cells)
    if are_lists and (not any(cells) or any(isinstance(column[0], str) for column in cells)):
        return [dict(zip(members, row, strict=True)) for row in zip(*cells, strict=True)]
    return [members]


class _Scanner:
    """Walks the punctuation around values, and leaves each value to the standard decoder."""

    def __init__(self, text: TextIO, path: str) -> None:
        self.text, self.path = text, path
        self.buffer, self.at = "", 0
        self.line = 1
        self.consumed = 0

    def _read_more(self) -> bool:
        rest = self.buffer[self.at :]
        if len(rest) > MAX_ROW_BYTES:
            raise too_large(self.path, self.line)
        more = self.text.read(max(SLICE_BYTES, min(len(rest), MAX_ROW_BYTES + 1 - len(rest))))
        self.buffer, self.at = rest + more, 0
        return bool(more)

    def _advance(self, end: int) -> None:
        self.line += self.buffer.count("\n", self.at, end)
        self.consumed += end - self.at
        self.at = end

    def peek(self) -> str:
        """The next character that is not space; empty at the end."""
        if (next_one := self.buffer[self.at : self.at + 1]) not in SPACES:
            return next_one
        while True:
            self._advance(SPACE.match(self.buffer, self.at).end())  # pyright: ignore[reportOptionalMemberAccess]
            if self.at < len(self.buffer) or not self._read_more():
                return self.buffer[self.at : self.at + 1]

    def sees(self, pattern: re.Pattern[str]) -> bool:
        self.peek()
        if len(self.buffer) - self.at < LOOKAHEAD:
            self._read_more()
        return bool(pattern.match(self.buffer, self.at))

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.at += found
        return found

    def elements(self, closer: str) -> Iterator[None]:
        """Stops before each element of the array or object that starts here."""
        self.at += 1
        while not self.take(closer):
            yield
            if not self.take(",") and self.peek() != closer:
                raise self.invalid(f"expected ',' or '{closer}'")

    def value(self) -> tuple[Any, str]:
        """The next value, and its text."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                near_end = len(self.buffer) - error.pos < LOOKAHEAD
                line = self.line + self.buffer.count("\n", self.at, error.pos)
                if (near_end or error.msg.startswith("Unterminated")) and self._read_more():
                    continue
                self.line = line
                raise self.invalid(error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise UsageError(f"{self.path}, line {self.line}: {TOO_DEEP}.") from None
            except ValueError:
                raise self.invalid("a number of thousands of digits") from None
            text = self.buffer[self.at : end]
            # A number at the end of the buffer may go on.
            if len(self.buffer) - end >= LOOKAHEAD or not self._read_more():
                self._advance(self.at + len(text))
                return value, text

    def invalid(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.line}: it is not valid JSON ({problem}).")
