"""Files to batches. Only small descriptions of batches cross the shuffle, never the rows."""

import dataclasses
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from .. import formats
from ..analysis.run_folder import PLAN, RunFolder
from ..core.case import Batch
from ..core.errors import UsageError
from .progress import progress_of
from .storage import STORAGE


@dataclass(frozen=True)
class Source:
    """A data set, and how it is cut into batches."""

    files: tuple[str, ...]
    reading: formats.Reading
    batch_rows: int
    scratch: str  # a folder for files that cannot be read in slices as they are
    limit: int | None = None
    media_root: str | None = None  # by default each file's own folder
    announce_in: RunFolder | None = None  # where a launcher in another process learns of the plan
    batch_megabytes: int = 1

    def plan(self, file: str) -> list[Any]:
        options = {"batch_rows": self.batch_rows, "scratch": self.scratch, "limit": self.limit}
        size = self.batch_megabytes << 20
        return formats.plan(file, self.reading, STORAGE, batch_bytes=size, **options)

    def placed(self, batch: Batch) -> Batch:
        """The batch, with what it needs to reach its media."""
        root = self.media_root or posixpath.dirname(batch.source) or "."
        return dataclasses.replace(batch, storage=STORAGE, media_root=root)


@dataclass(frozen=True)
class Assignment:
    slice: Any
    first_row: int
    rows: int
    run_rows: int


def number_rows(plans: Sequence[tuple[str, list[Any]]], source: Source) -> list[Assignment]:
    """Give each slice its place in the whole data set, up to the limit."""
    by_file = dict(plans)
    slices = [piece for file in source.files for piece in by_file[file]]
    total = sum(piece.rows for piece in slices)
    total = min(total, source.limit or total)
    if not total:
        raise UsageError(f"There are no rows in {', '.join(source.files)}.")
    assignments, first_row = [], 0
    for piece in slices:
        if rows := min(piece.rows, total - first_row):
            assignments.append(Assignment(piece, first_row, rows, total))
            first_row += rows
    if source.announce_in:
        source.announce_in.write_json(PLAN, {"rows": total, "batches": len(assignments)})
    return assignments


def read_batch(assignment: Assignment, source: Source, launch: str = "") -> Batch:
    progress_of(launch).total = assignment.run_rows
    batch = formats.read(assignment.slice, assignment.first_row, source.reading, STORAGE)
    return dataclasses.replace(
        source.placed(batch),
        rows=batch.rows[: assignment.rows],
        errors={at: error for at, error in batch.errors.items() if at < assignment.rows},
        run_rows=assignment.run_rows,
    )


class ReadCases(beam.PTransform):
    def __init__(self, source: Source, launch: str = "") -> None:
        super().__init__()
        self.source = source
        self.launch = launch

    def expand(self, input_or_inputs: Any) -> Any:
        source = self.source
        return (
            input_or_inputs
            # Create ends in a shuffle, so many files are planned by many workers.
            | "ListFiles" >> beam.Create(source.files)
            | "PlanFiles" >> beam.Map(lambda file: (None, (file, source.plan(file))))
            | "GatherPlans" >> beam.GroupByKey()
            | "NumberRows" >> beam.FlatMapTuple(lambda _, plans: number_rows(plans, source))
            # Without this break in fusion, one worker would read and score every batch.
            | "SpreadBatches" >> beam.Reshuffle()
            | "ReadBatches" >> beam.Map(read_batch, source, self.launch)
        )
