"""Parquet files and Arrow tables."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import UsageError
from .cells import spelled
from .reading import MAX_ROW_BYTES, SLICE_BYTES, Record, Records, too_large
from .source import Source
from .values import plain, without_nulls

READ_ROWS = 512
ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def tables(
    source: Source, rows: int, most_bytes: int = SLICE_BYTES
) -> Iterator[tuple[int, pa.Table]]:
    """The file in pieces of at most `rows` rows and about `most_bytes`, with their first row."""
    number, pending = 1, None
    for batch in _batches(source):
        table = pa.Table.from_batches([batch])
        pending = table if pending is None else pa.concat_tables([pending, table])
        while len(pending) >= rows or pending.nbytes > most_bytes:
            count = min(rows, len(pending))
            while count > 1 and (size := pending.slice(0, count).nbytes) > most_bytes:
                count = max(1, min(count - 1, count * most_bytes // size))
            if pending.slice(0, count).nbytes > MAX_ROW_BYTES:
                raise too_large(source.path, number)
            yield number, pending.slice(0, count)
            number += count
            if count == len(pending):
                pending = None
                break
            pending = pending.slice(count)
    if pending:
        yield number, pending


def _batches(source: Source) -> Iterator[pa.RecordBatch]:
    with source.open() as file:
        try:
            parquet = pq.ParquetFile(file, buffer_size=SLICE_BYTES, pre_buffer=False)
            names = parquet.schema_arrow.names
            if twice := [name for name in names if names.count(name) > 1]:
                raise UsageError(f"{source.path}: two columns are named '{twice[0]}'; rename one.")
            number = 1
            for index in range(parquet.num_row_groups):
                group = parquet.metadata.row_group(index)
                if not group.num_rows:
                    continue
                if group.total_byte_size > group.num_rows * MAX_ROW_BYTES:
                    raise too_large(source.path, number)
                count = _rows_at_once(parquet, index)
                batches = parquet.iter_batches(count, [index], use_threads=False)
                yield from map(_without_dictionaries, batches)
                number += group.num_rows
        except (pa.ArrowException, OSError) as error:
            if type(error) is not OSError and isinstance(error, OSError):
                raise  # the storage failed, not the file
            raise UsageError(f"{source.path} is not a readable Parquet file: {error}") from None


def _rows_at_once(parquet: pq.ParquetFile, index: int) -> int:
    """How many rows of a group to decode together. A shared value is stored once, read for each."""
    group = parquet.metadata.row_group(index)
    first = next(parquet.iter_batches(1, [index], use_threads=False))
    likely = max(group.total_byte_size // group.num_rows, first.nbytes, 1)
    dictionaries = sum(
        (chunk.data_page_offset - chunk.dictionary_page_offset)
        * chunk.total_uncompressed_size
        // max(chunk.total_compressed_size, 1)
        for chunk in map(group.column, range(group.num_columns))
        if chunk.has_dictionary_page
    )
    at_worst = 8 * MAX_ROW_BYTES // max(dictionaries, 1)
    return max(1, min(READ_ROWS, 4 * SLICE_BYTES // likely, at_worst))


def _without_dictionaries(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Every piece of a categorical column would otherwise carry all its values."""
    for at, column in enumerate(batch.columns):
        if pa.types.is_dictionary(column.type):
            batch = batch.set_column(at, batch.schema.names[at], column.dictionary_decode())
    return batch


def records(source: Source) -> Records:
    for first, table in tables(source, READ_ROWS):
        yield from enumerate(rows_of(table), first)


def pack(table: pa.Table) -> bytes:
    table = table.replace_schema_metadata()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def unpack(block: bytes) -> list[Record]:
    return rows_of(pa.ipc.open_stream(block).read_all())


def rows_of(table: pa.Table) -> list[Record]:
    problems: dict[int, str] = {}
    columns = [_values(table[at], name, problems) for at, name in enumerate(table.column_names)]
    cells = zip(*columns, strict=True)
    rows: list[Record] = list(map(dict, map(zip, repeat(table.column_names), cells)))
    for at, problem in problems.items():
        rows[at] = problem
    return rows


def _values(column: pa.ChunkedArray, name: str, problems: dict[int, str]) -> list[Any]:
    kind = column.type
    if kind in (pa.string(), pa.large_string()):
        try:
            return column.to_numpy().tolist()
        except pa.ArrowException:
            pass  # some cell is not UTF-8: find which
    elif kind in (pa.int64(), pa.int32(), pa.bool_()):
        return column.to_pylist()
    elif pa.types.is_floating(kind):
        return [plain(value) for value in column.to_numpy()]
    values = []
    for at, scalar in enumerate(column):
        try:
            values.append(_value(scalar))
        except (ValueError, KeyError, OverflowError) as error:
            values.append(None)
            problems[at] = f"'{name}' cannot be read: {error}"
    return values


def _value(scalar: pa.Scalar) -> Any:
    value = scalar.as_py(maps_as_pydicts="strict")
    if value is None:
        return None
    if isinstance(scalar.type, pa.JsonType):
        return spelled(value)
    if isinstance(value, bytes) and b"\0" not in value[:1024]:
        try:
            return value.decode()  # older writers do not mark their text as text
        except UnicodeDecodeError:
            pass
    # A struct has every row's keys, so a null is a key that this row did not have.
    return without_nulls(plain(value))


def write(rows: Iterable[dict[str, Any]], kinds: Mapping[str, set[type]], file: BinaryIO) -> None:
    """A column of one simple type keeps it. Any other is JSON, which a struct could not match."""
    schema = pa.schema([(name, _arrow_type(found)) for name, found in kinds.items()])

    def column(group: list[dict[str, Any]], field: pa.Field) -> pa.Array:
        values = [row.get(field.name) for row in group]
        if isinstance(field.type, pa.JsonType):
            values = [None if value is None else orjson.dumps(value).decode() for value in values]
        return pa.array(values, field.type)

    with pq.ParquetWriter(file, schema) as writer:
        for group in _groups(rows):
            writer.write_table(pa.table([column(group, field) for field in schema], schema=schema))


def _arrow_type(kinds: set[type]) -> pa.DataType:
    kind, *others = kinds or {str}
    return pa.json_() if others or kind not in ARROW_TYPES else ARROW_TYPES[kind]


def _groups(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += len(orjson.dumps(row))
        if size > 8 * SLICE_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
