"""What `evaluate`, `rubrics` and `infer` share: a data set, a folder to fill, and a runner."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import apache_beam as beam

from ..analysis.run_folder import Manifest, RunFolder
from ..judges.config import JudgeConfig
from ..metrics.base import Metric
from ..transforms.read_cases import Source
from . import claim
from .data_set import DataSet
from .lease import DataflowJob
from .options import Options
from .runners import new_launch, runner_for


class Job:
    """Making one checks the options and the first rows; nothing is spent until `run`."""

    batch_folder: ClassVar[str]  # a batch is finished once it has a file there
    role: ClassVar[str] = "judge"  # what its options call the model
    folder: RunFolder
    data: DataSet
    manifest: Manifest
    judge: JudgeConfig
    metrics: Sequence[Metric] = ()
    is_judged = True

    def __init__(self, options: Options) -> None:
        self.runner = runner_for(options)
        self.options = self.runner.options
        self.launch = new_launch()

    def graph(self, pipeline: beam.Pipeline) -> Any:
        raise NotImplementedError

    def outcome(self) -> dict[str, Any]:
        """From the folder, since the last step may have run on another machine."""
        raise NotImplementedError

    def forecast(self) -> Any:
        raise NotImplementedError

    def outcomes_of_calls(self, batch_id: str) -> set[str | None]:
        """In a stored batch, of all that needs the model: the error kinds, and None for success."""
        raise NotImplementedError

    @property
    def source(self) -> Source:
        return self.data.cut(self.manifest, announce=self.runner.is_remote)

    @contextmanager
    def claimed(self, by: DataflowJob | None = None) -> Iterator[None]:
        """The folder is this run's, and holds all that the graph needs."""
        with claim.locked(self.folder, self.launch, self.options.beam_args) as lease:
            self.manifest = claim.begin(self)
            self.data = self.data.with_tables_exported()
            if lease and by:
                lease.pass_to(by)
            yield
