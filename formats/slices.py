"""From files to batches: a look at the first rows, a plan of slices, and the reading of one."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import orjson

from ..core.case import CANDIDATE_FIELDS, Batch, Case
from ..core.errors import UsageError, suggestion
from ..core.names import fold
from ..core.storage import Storage
from . import delimited, eval_sets, json_document, json_lines
from .columns import SPELLINGS
from .files import is_gzipped
from .reading import SLICE_BYTES, Numbered, Reading, Record, Records
from .shapes import Shaper
from .source import Source

PREVIEW_ROWS = 200
PREVIEW_FILES = 8

Block = tuple[int, int, bytes]  # its first line, its number of rows, and the rows


@dataclass(frozen=True, slots=True)
class Slice:
    """A range of bytes that holds one batch, in the user's file or in a rewritten copy."""

    source: str
    rows: int
    first_line: int
    file: str
    start: int
    size: int
    form: Literal["lines", "records", "arrow"]


@dataclass(frozen=True)
class Preview:
    columns: tuple[str, ...]
    notes: tuple[str, ...]
    batch: Batch  # the first rows of the first file that has any


def preview(files: Sequence[str], reading: Reading, storage: Storage) -> Preview:
    """What the first rows of the first few files hold, to check a call before anything is spent."""
    sources = [Source(path, reading, storage) for path in files]
    shaper, batches, keys = Shaper(reading), [], {}
    for source in sources:
        head = _head(source)
        if head:
            lines, records = zip(*head, strict=True)
            keys.update((key, None) for r in records if isinstance(r, dict) for key in r)
            batch = shaper.batch(list(records), 0, source.path, lines)
            if len(batch.errors) == len(batch.rows):
                raise UsageError(f"{batch.errors[0]}. None of the first rows can be read.")
            batches.append(batch)
        if len(batches) == PREVIEW_FILES:
            break
    if not batches:
        others = f" and {len(files) - 1} more files hold" if len(files) > 1 else " holds"
        raise UsageError(f"{files[0]}{others} no rows.")
    columns = tuple(dict.fromkeys(name for b in batches for name in _columns_in(b, reading)))
    for name, column in reading.columns.items():
        if SPELLINGS.get(fold(name), name) not in columns:
            raise UsageError(
                f"--columns {name}={column}: the first rows of {batches[0].source} have no "
                f"'{column}'.{suggestion(column, keys)} They have: {', '.join(islice(keys, 40))}."
            )
    notes = (*(note for source in sources for note in source.notes), *shaper.notes)
    return Preview(columns, tuple(dict.fromkeys(notes)), batches[0])


def _head(source: Source) -> list[Numbered]:
    head, size = [], 0
    with closing(_cases(source)) as cases:
        for numbered in islice(cases, PREVIEW_ROWS):
            head.append(numbered)
            size += len(orjson.dumps(numbered))
            if size > 4 * SLICE_BYTES:
                break
    return head


def _columns_in(batch: Batch, reading: Reading) -> Iterator[str]:
    for offset, row in enumerate(batch.rows):
        yield from row
        for candidate in reading.candidates:
            own = row.get(candidate)
            if isinstance(own, dict):
                yield from (name for name in own if name in CANDIDATE_FIELDS)
            case = Case(batch, offset, candidate)
            if row and case.get("agent_eval_data"):
                yield from ("prompt", "response")  # a trace holds both


def _cases(source: Source) -> Records:
    records = _records(source)
    return records if source.container in ("csv", "tsv", "xlsx") else _expanded(records)


def _expanded(records: Records) -> Records:
    with closing(records):
        for line, record in records:
            for case in eval_sets.cases_of(record):
                yield line, case


def _records(source: Source) -> Records:
    match source.container:
        case "csv" | "tsv":
            reader = delimited
        case "parquet":
            from . import parquet as reader
        case "xlsx":
            from . import workbook as reader
        case _:
            reader = json_lines if json_document.holds_lines(source) else json_document
    return reader.records(source)


def plan(
    path: str,
    reading: Reading,
    storage: Storage,
    *,
    batch_rows: int,
    scratch: str,
    batch_bytes: int = SLICE_BYTES,
    limit: int | None = None,
) -> list[Slice]:
    """A file's slices, in one pass. What cannot be read in ranges is copied under `scratch`."""
    source = Source(path, reading, storage)
    if limit == 0:
        return []
    is_json = source.container in ("json", "jsonl")
    is_lines = is_json and not is_gzipped(path) and source.encoding == "utf-8-sig"
    is_lines = is_lines and json_document.holds_lines(source)
    if is_lines and not _starts_with_eval_set(source):
        return list(_line_slices(source, batch_rows, batch_bytes, limit))
    if source.container == "parquet" and not _starts_with_eval_set(source):
        form, blocks = "arrow", _arrow_blocks(source, batch_rows, batch_bytes, limit)
    else:
        records = islice(_cases(source), limit)
        form, blocks = "records", _record_blocks(records, batch_rows, batch_bytes)
    # The same arguments write the same bytes, so two attempts that race do no harm.
    arguments = ascii((path, reading, batch_rows, batch_bytes, limit))
    name = hashlib.sha256(arguments.encode()).hexdigest()[:24]
    copy, slices, start = f"{scratch.rstrip('/')}/{name}.slices", [], 0
    with storage.create(copy) as file:
        for line, rows, block in blocks:
            file.write(block)
            slices.append(Slice(path, rows, line, copy, start, len(block), form))
            start += len(block)
    return slices


def _starts_with_eval_set(source: Source) -> bool:
    """If so, rows cannot be counted without being read."""
    with closing(_records(source)) as records:
        return any(eval_sets.holds_cases(record) for _, record in islice(records, 1))


def _line_slices(
    source: Source, batch_rows: int, batch_bytes: int, limit: int | None
) -> Iterator[Slice]:
    path, left = source.path, limit
    start = end = first_line = rows = 0
    with source.open() as file:
        for offset, number, lines in json_lines.blocks(file, path):
            filled, at, done = json_lines.filled(lines)[0][:left], 0, 0
            while done < len(filled):
                count = min(batch_rows - rows, len(filled) - done)
                stop = filled[done + count - 1] + 1
                after = offset + sum(map(len, lines[at:stop])) + stop - at
                if rows and after - start > batch_bytes:
                    yield Slice(path, rows, first_line, path, start, end - start, "lines")
                    rows = 0
                    continue
                if not rows:
                    start, first_line = offset, number + at
                rows, done, at, offset, end = rows + count, done + count, stop, after, after
                if rows == batch_rows:
                    yield Slice(path, rows, first_line, path, start, end - start, "lines")
                    rows = 0
            if left is not None and not (left := left - len(filled)):
                break
    if rows:
        yield Slice(path, rows, first_line, path, start, end - start, "lines")


def _arrow_blocks(
    source: Source, batch_rows: int, batch_bytes: int, limit: int | None
) -> Iterator[Block]:
    """Only decoding shows how large rows are, and a row group cannot be read from its middle."""
    from . import parquet

    for first, table in parquet.tables(source, batch_rows, batch_bytes):
        if limit is not None and first + len(table) > limit:
            yield first, limit - first + 1, parquet.pack(table.slice(0, limit - first + 1))
            return
        yield first, len(table), parquet.pack(table)


def _record_blocks(
    records: Iterable[Numbered], batch_rows: int, batch_bytes: int
) -> Iterator[Block]:
    pending = io.BytesIO()  # not a list: each result of orjson holds on to kilobytes
    first = rows = size = 0

    def block() -> Block:
        pending.write(b"]")
        pending.truncate()
        pending.seek(0)  # used again, which spares the system a fresh megabyte for each block
        return first, rows, pending.read()

    for numbered in records:
        data = orjson.dumps(numbered)
        size += len(data)
        if rows and (size > batch_bytes or rows == batch_rows):
            yield block()
            rows, size = 0, len(data)
        if rows:
            pending.write(b",")
        else:
            first = numbered[0]
            pending.seek(0)
            pending.write(b"[")
        pending.write(data)
        rows += 1
    if rows:
        yield block()


def read(slice: Slice, first_row: int, reading: Reading, storage: Storage) -> Batch:
    with storage.open(slice.file) as file:
        file.seek(slice.start)
        block = file.read(slice.size)
    records: list[Record]
    if slice.form == "lines":
        lines, records = json_lines.unpack(block, slice.first_line, reading)
    elif slice.form == "arrow":
        from . import parquet

        records = parquet.unpack(block)
        lines = range(slice.first_line, slice.first_line + len(records))
    else:
        lines, records = map(list, zip(*orjson.loads(block), strict=True))
    if len(records) != slice.rows:
        raise UsageError(f"{slice.source} changed while it was being read.")
    return Shaper(reading).batch(records, first_row, slice.source, lines)
