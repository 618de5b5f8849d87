"""What the launcher learns of the data before anything is spent: its files and its first rows."""

import dataclasses
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import formats
from ..analysis.run_folder import SCRATCH, Manifest, RunFolder
from ..core.case import Batch
from ..core.errors import UsageError, suggestion
from ..metrics.base import Metric, RubricBasedMetric
from ..transforms.read_cases import Source
from ..transforms.storage import STORAGE
from .options import Options

if TYPE_CHECKING:
    from .table_input import TableInput

log = logging.getLogger("rubricbeam")


@dataclass(frozen=True)
class DataSet:
    source: Source
    columns: frozenset[str]
    first_rows: Batch
    folder: RunFolder
    tables: Mapping[str, "TableInput"]  # those of the source's files that are yet to be exported

    @classmethod
    def open(cls, options: Options, folder: RunFolder, names: Iterable[str]) -> "DataSet":
        """`names` are the columns that the run will ask for."""
        if not options.input:
            raise UsageError("Name the data: a file, a glob or a folder.")
        reading = formats.Reading(
            columns=options.columns,
            candidates=options.candidates,
            names=tuple(names),
            encoding=options.encoding,
            delimiter=options.delimiter,
            sheet=options.sheet,
        )
        with tempfile.TemporaryDirectory() as samples, refusing_what_is_out_of_reach():
            files, tables = _find(options, folder, samples)
            readable = [tables[file].sample if file in tables else file for file in files]
            preview = formats.preview(readable, reading, STORAGE)
        for note in preview.notes:
            log.info(note)
        scratch = folder.file(SCRATCH)
        source = Source(tuple(files), reading, 0, scratch, options.limit, options.media_root)
        first = dataclasses.replace(preview.batch, rows=preview.batch.rows[: options.limit])
        return cls(source, frozenset(preview.columns), source.placed(first), folder, tables)

    def with_tables_exported(self) -> "DataSet":
        with refusing_what_is_out_of_reach():
            copies = {name: table.exported() for name, table in self.tables.items()}
        files = tuple(file for name in self.source.files for file in copies.get(name, [name]))
        source = dataclasses.replace(self.source, files=files)
        return dataclasses.replace(self, source=source, tables={})

    def cut(self, manifest: Manifest, announce: bool) -> Source:
        return dataclasses.replace(
            self.source,
            batch_rows=manifest.batch_rows,
            batch_megabytes=manifest.batch_megabytes,
            announce_in=self.folder if announce else None,
        )

    def check_inputs(self, metrics: Sequence[Metric]) -> None:
        candidates = self.source.reading.candidates
        self.require([name for name in candidates if name != "response"], "--candidates")
        for metric in metrics:
            # Only the default candidate has its response in the column of that name.
            needs = metric.inputs if "response" in candidates else metric.inputs_beside_response
            self.require(needs, metric.name)
            if isinstance(metric, RubricBasedMetric) and metric.rubric_group_name:
                self.require(["rubric_groups"], f"{metric.name} with a rubric_group_name")
            if getattr(metric, "guidelines", None) and "rubric_groups" in self.columns:
                log.warning(
                    f"The guidelines of {metric.name} shape only new rubrics: a row that brings "
                    "its own is held to those. `rubricbeam rubrics` writes them anew."
                )

    def require(self, needs: Sequence[str], needed_by: str) -> None:
        """Each need is a column, or alternatives as in "a|b"."""
        for need in needs:
            choices = need.split("|")
            if self.columns.isdisjoint(choices):
                fix = f" To use one of them, add --columns {choices[0]}=NAME."
                raise UsageError(
                    f"{needed_by} needs the column {' or '.join(map(repr, choices))}, which the "
                    f"data lacks.{suggestion(choices[0], self.columns)} "
                    f"The columns found are: {', '.join(sorted(self.columns))}."
                    + ("" if needed_by.startswith("--") else fix)
                )

    def identity(self) -> dict[str, Any]:
        """What a run must share with an earlier one to resume it. Paths are no part of that."""
        source, reading = self.source, self.source.reading
        with ThreadPoolExecutor(8) as pool:  # on gs:// each is a request
            checksums = list(pool.map(self._checksum, source.files))
        return {
            "data": checksums,
            "columns": dict(reading.columns),
            "candidates": list(reading.candidates),
            "limit": source.limit,
            "encoding": reading.encoding,
            "delimiter": reading.delimiter,
            "sheet": reading.sheet,
        }

    def count_rows(self) -> int:
        limit = self.source.limit
        rows = sum(self._rows_in(file, limit) for file in self.source.files)
        return min(rows, limit or rows)

    def guess_rows(self, at_most: int) -> int:
        """From the start of the first file alone, since there may be thousands far away."""
        files, limit = self.source.files, min(at_most, self.source.limit or at_most)
        return min(self._rows_in(files[0], limit) * len(files), limit)

    def _rows_in(self, file: str, limit: int | None) -> int:
        if file in self.tables:
            return self.tables[file].rows
        with tempfile.TemporaryDirectory() as scratch:
            source = dataclasses.replace(self.source, scratch=scratch, batch_rows=4096, limit=limit)
            return sum(piece.rows for piece in source.plan(file))

    def _checksum(self, file: str) -> str:
        return self.tables[file].identity() if file in self.tables else STORAGE.checksum(file)


@contextmanager
def refusing_what_is_out_of_reach() -> Iterator[None]:
    """Before anything is spent, a missing table or a forbidden bucket is a wrong call."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"Cannot use {error.filename}: {error.strerror}.") from None


def _find(
    options: Options, folder: RunFolder, samples: str
) -> tuple[list[str], dict[str, "TableInput"]]:
    """The files and then the tables, each in the order given."""
    names = [name for name in options.input if name.startswith("bq://")]
    patterns = [name for name in options.input if name not in names]
    files = formats.find_files(patterns, STORAGE) if patterns else []
    if options.output and folder.has("run.json"):  # the run folder may lie inside the data's
        own = set(map(os.path.abspath, folder.own_files()))
        files = [file for file in files if os.path.abspath(file) not in own] or files
    if not names:
        return files, {}
    from .table_input import TableInput

    opened = (TableInput.open(name, folder, options, samples) for name in names)
    tables = {str(each.table): each for each in opened}
    return [*files, *tables], tables
