"""JSON Lines: a row to each line that is not blank. Only LF ends a line."""

import codecs
import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

import orjson

from .columns import Columns, columns_of
from .reading import (
    MAX_DEPTH,
    MAX_ROW_BYTES,
    SLICE_BYTES,
    TOO_DEEP,
    Reading,
    Record,
    Records,
    too_large,
)
from .source import Source, wrong_encoding
from .values import plain_record

EXACT = frozenset({str, int, bool, type(None)})
DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def blocks(file: BinaryIO, path: str) -> Iterator[tuple[int, int, list[bytes]]]:
    """About a megabyte of whole lines at a time, with the first one's offset and number."""
    offset = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    file.seek(offset)
    number = 1
    while block := file.read(SLICE_BYTES):
        lines = _split(block)
        rest = b"" if block.endswith(b"\n") else file.readline(MAX_ROW_BYTES)
        lines[-1] += rest.removesuffix(b"\n")
        if len(lines[-1]) > MAX_ROW_BYTES:
            raise too_large(path, number + len(lines) - 1)
        yield offset, number, lines
        offset += len(block) + len(rest)
        number += len(lines)


def _split(block: bytes) -> list[bytes]:
    lines = block.split(b"\n")
    return lines if lines[-1] else lines[:-1]


def filled(lines: list[bytes], first: int = 0) -> tuple[Sequence[int], list[bytes]]:
    """The lines that are not blank, and their numbers."""
    if all(lines) and not any(map(bytes.isspace, lines)):
        return range(first, first + len(lines)), lines
    numbers = [number for number, line in enumerate(lines, first) if line.strip()]
    return numbers, [lines[number - first] for number in numbers]


def unpack(block: bytes, first_line: int, reading: Reading) -> tuple[Sequence[int], list[Record]]:
    numbers, lines = filled(_split(block), first_line)
    return numbers, parse(lines, columns_of(reading))


def records(source: Source) -> Records:
    """Every row of a file in any encoding."""
    columns = columns_of(source.reading)
    if source.encoding == "utf-8-sig":  # as bytes, so that a damaged line spoils only its row
        with source.open() as file:
            for _, first, lines in blocks(file, source.path):
                numbers, lines = filled(lines, first)
                yield from zip(numbers, parse(lines, columns), strict=True)
        return
    with source.open_text() as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_BYTES + 1), ""), 1):
            if len(line) > MAX_ROW_BYTES:
                raise too_large(source.path, number)
            if line.strip():
                yield number, parse_row(line.encode(), columns)


def parse(lines: list[bytes], columns: Columns) -> list[Record]:
    """The same as `parse_row` on each line, but quick where all are flat and well formed."""
    try:
        rows = list(map(orjson.loads, lines))
        kinds = set(map(type, chain.from_iterable(map(dict.values, rows))))
    except (orjson.JSONDecodeError, TypeError):
        return [parse_row(line, columns) for line in lines]
    if list in kinds or dict in kinds:
        return [_checked(*pair, columns) for pair in zip(rows, lines, strict=True)]
    if float in kinds:
        return [
            _parse_slowly(line, columns) if _has_lossy_number(row, columns) else row
            for row, line in zip(rows, lines, strict=True)
        ]
    return rows


def parse_row(data: bytes, columns: Columns) -> Record:
    try:
        return _checked(orjson.loads(data), data, columns)
    except orjson.JSONDecodeError:
        return _parse_slowly(data, columns)


def _checked(row: Any, data: bytes, columns: Columns) -> Record:
    """orjson rounds an integer that overflows, and reads deeper than it can write."""
    if isinstance(row, dict) and EXACT.issuperset(map(type, row.values())):
        return row
    if (
        not isinstance(row, dict)
        or _has_lossy_number(row, columns)
        or b"0" * 19 in data.translate(DIGITS_AS_ZEROS)
        or (len(data) > 2 * MAX_DEPTH and data.count(b"{") + data.count(b"[") > MAX_DEPTH)
    ):
        return _parse_slowly(data, columns)
    return row


def _has_lossy_number(row: dict[str, Any], columns: Columns) -> bool:
    for key, value in row.items():
        if type(value) is float and (abs(value) >= 2**63 or columns.holds_text(key)):
            return True
    return False


class _Written(float):
    """A number that knows its spelling: as a response, 1.10 is not 1.1."""

    def __init__(self, text: str) -> None:
        self.text = text


def _parse_slowly(data: bytes, columns: Columns) -> Record:
    """Also what Python's own json writes (NaN, half an emoji), and a joined file's BOM."""
    try:
        text = data.decode("utf-8-sig").rstrip().removesuffix(",")
        row = json.loads(text, parse_float=_Written)
    except UnicodeDecodeError as error:
        return wrong_encoding(error)
    except json.JSONDecodeError as error:
        return f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1})"
    except RecursionError:
        return TOO_DEEP
    except ValueError:
        return "it holds a number of thousands of digits"
    if isinstance(row, dict):
        row |= {k: v.text for k, v in row.items() if type(v) is _Written and columns.holds_text(k)}
    return plain_record(row)
