"""The main job: a data set goes in, and a run folder comes out."""

import dataclasses
from typing import TYPE_CHECKING, Any

import apache_beam as beam
import pyarrow.compute as pc

from ..analysis.run_folder import RunFolder
from ..core.errors import UsageError
from ..metrics.base import JudgedMetric
from ..transforms.compute_metrics import ComputeMetrics
from ..transforms.generate_rubrics import GenerateRubrics, SettleRubrics
from ..transforms.part_files import SkipFinished, WriteResults
from ..transforms.read_cases import ReadCases
from ..transforms.storage import STORAGE
from ..transforms.summarize import Summarize
from ..transforms.validate_responses import JudgeResponses, ValidateResponses
from ..transforms.work import Work
from . import lease
from .data_set import DataSet, refusing_what_is_out_of_reach
from .job import Job
from .metric_specs import BASELINE_COLUMN, metrics_from
from .options import Options
from .runners import project_of
from .scoring import Scoring, columns_named

if TYPE_CHECKING:
    from ..judges.estimate import Forecast
    from ..transforms.bigquery import Table


class Evaluation(Job):
    batch_folder = "results"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        options = self.options
        self.folder = RunFolder(options.output, STORAGE)
        metrics = metrics_from(options.metrics)
        self.data = data = DataSet.open(options, self.folder, columns_named(metrics, options))
        data.check_inputs(metrics)
        data.require(options.slice_by, "--slice_by")
        data.require([options.cluster_by] if options.cluster_by else [], "--cluster_by")
        has_baseline = BASELINE_COLUMN in data.columns
        self.scoring = Scoring.of(metrics, options, self.launch, has_baseline, data)
        self.manifest = dataclasses.replace(self.scoring.manifest, sources=data.source.files)
        self.metrics, self.judge = self.scoring.metrics, self.scoring.judge
        self.is_judged = self.scoring.is_judged

    def forecast(self) -> "Forecast":
        from .forecast import forecast

        tasks = [SettleRubrics.of(self.metrics), JudgeResponses.of(self.metrics)]
        first_rows = Work.whole(self.data.first_rows, self.manifest.metrics)
        return forecast(tasks, first_rows, self.data, self.judge)

    def run(self) -> dict[str, Any]:
        """The summary, or `status` "submitted" and `job_id` for a job that is not waited for."""
        if not self.options.output:
            raise UsageError("Name the run folder with --output.")
        if table := self._table():
            with refusing_what_is_out_of_reach():
                table.check_replaceable()
        signatures = {f"metric {info.name}": info.signature for info in self.manifest.metrics}
        identity = self.data.identity() | signatures
        self.manifest = dataclasses.replace(self.manifest, identity=identity)
        return self.runner.run(self)

    def outcome(self) -> dict[str, Any]:
        return self.folder.summary()

    def outcomes_of_calls(self, batch_id: str) -> set[str | None]:
        judged = [metric.name for metric in self.metrics if isinstance(metric, JudgedMetric)]
        part = self.folder.read_part(batch_id)
        outcomes = set(part.results.filter(pc.field("metric").isin(judged))["error"].to_pylist())
        # Some scores take no call, such as the grounding of an empty response.
        return outcomes if part.usage.calls or part.usage.cached_calls else outcomes - {None}

    def graph(self, pipeline: beam.Pipeline) -> Any:
        metrics, judge = self.metrics, self.judge
        summary = (
            pipeline
            | ReadCases(self.source, self.launch)
            | SkipFinished(self.manifest.metrics, self.folder, self.launch)
            | GenerateRubrics(metrics, judge)
            | ValidateResponses(metrics, judge)
            | ComputeMetrics(metrics)
            | WriteResults(self.folder, self.launch)
            | Summarize(self.manifest, metrics, self.folder)
        )
        if table := self._table():
            summary = summary | "LoadIntoBigQuery" >> beam.Map(_load, table, self.folder)
        return summary | "Tidy" >> beam.Map(_tidy, self.folder, self.launch)

    def _table(self) -> "Table | None":
        if not self.options.bigquery_table:
            return None
        from ..transforms.bigquery import Table

        return Table.named(self.options.bigquery_table, project_of(self.options.beam_args))


def _load(_: Any, table: Any, folder: RunFolder) -> None:
    table.load(folder)


def _tidy(_: Any, folder: RunFolder, launch: str) -> None:
    folder.clear_scratch()
    lease.release_for_job(folder, launch)


if __name__ == "__main__":
    from ..api.cli import run_as_module

    run_as_module("evaluate")
