"""What `rubrics` and `infer` share: the rows go in, and come out with one column more."""

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import apache_beam as beam

from .. import formats
from ..analysis.run_folder import LOCK, Manifest, RunFolder
from ..core.errors import UsageError
from ..core.storage import is_remote
from ..transforms.fill_rows import FillRows, RowFiller
from ..transforms.read_cases import ReadCases
from ..transforms.storage import STORAGE
from ..transforms.work import Work
from ..transforms.write_rows import Output, WriteRows, unfilled
from . import lease
from .data_set import DataSet
from .job import Job
from .options import Options
from .scoring import judged_batch_rows

if TYPE_CHECKING:
    from ..judges.estimate import Forecast

# How the job went. It stays in `FILE.parts` until a launcher has read it.
OUTCOME = ".outcome.json"


class Filling(Job):
    """Until the file is whole, the finished batches lie beside it in `FILE.parts`."""

    step_name: str
    batch_folder = "cases"

    def __init__(self, options: Options, needs: Sequence[str]) -> None:
        super().__init__(options)
        self.folder = RunFolder(f"{self.options.output}.parts", STORAGE)
        self.data = DataSet.open(self.options, self.folder, needs)

    def filler(self, run_id: str) -> RowFiller:
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        raise NotImplementedError

    def forecast(self) -> "Forecast":
        from .forecast import forecast

        batch = self.data.first_rows
        first_rows = Work(batch, {("", ""): range(len(batch.rows))})
        return forecast([self.filler(self.launch)], first_rows, self.data, self.judge)

    def run(self) -> dict[str, Any]:
        """What was written: `status`, `file`, `rows`, `errors`, `usage`."""
        self._check_output()
        self.manifest = Manifest(
            candidates=(),
            metrics=(),
            started=self.launch,
            batch_rows=judged_batch_rows(self.judge, self.data),
            identity=self.data.identity() | self.identity(),
        )
        return self.runner.run(self)

    def outcome(self) -> dict[str, Any]:
        outcome = self.folder.read_json(OUTCOME)
        self.folder.storage.delete([self.folder.file(OUTCOME)])
        if not outcome["resumable"] and not is_remote(self.folder.path):
            _remove_empty_folder(self.folder)
        return outcome

    def outcomes_of_calls(self, batch_id: str) -> set[str | None]:
        batch = self.folder.read_batch(batch_id)
        errors = map(batch.errors.get, range(len(batch.rows)))
        return {error.kind if error else None for error in errors}

    def graph(self, pipeline: beam.Pipeline) -> Any:
        options = self.options
        filler = self.filler(run_id=self.manifest.started)
        output = Output(
            options.output, filler.column, self.folder, self.launch, options.max_error_rate
        )
        return (
            pipeline
            | ReadCases(self.source, self.launch)
            | "SkipFinished" >> beam.Map(unfilled, output)
            | self.step_name >> FillRows(filler, self.judge)
            | WriteRows(output)
            # Fused with the writing, a retry would find the batches that it needs deleted.
            | "KeepOutcome" >> beam.Reshuffle()
            | "Conclude" >> beam.Map(_conclude, self.folder, self.launch)
        )

    def _check_output(self) -> None:
        file = self.options.output
        if not file:
            raise UsageError("Name the file to write with --output.")
        formats.check_writable(file)
        if _address(file) in map(_address, self.data.source.files):
            raise UsageError(f"{file} is the data itself. Choose another --output.")
        replaceable = self.options.overwrite or self.folder.has("run.json")
        if STORAGE.version(file) and not replaceable:
            raise UsageError(f"{file} exists. Choose another --output, or add --overwrite.")


def _conclude(outcome: dict[str, Any], parts: RunFolder, launch: str) -> None:
    if not outcome["resumable"]:
        parts.clear()
    parts.write_json(OUTCOME, outcome)
    lease.release_for_job(parts, launch)


def _address(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path)


def _remove_empty_folder(parts: RunFolder) -> None:
    parts.storage.delete(parts.match(LOCK))
    for folder, _, _ in os.walk(parts.path, topdown=False):
        with contextlib.suppress(OSError):  # it holds a file of the user's
            os.rmdir(folder)
