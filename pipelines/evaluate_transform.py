"""`pcollection | Evaluate(metrics)`: the evaluation's steps inside anyone's own pipeline."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection
from apache_beam.typehints.decorators import no_annotations

from .. import formats
from ..analysis.parts import Part
from ..analysis.run_folder import Manifest
from ..core.case import Batch
from ..core.errors import UsageError, suggestion
from ..transforms.compute_metrics import ComputeMetrics
from ..transforms.generate_rubrics import GenerateRubrics
from ..transforms.part_files import count
from ..transforms.storage import STORAGE
from ..transforms.summarize import Summarize
from ..transforms.validate_responses import ValidateResponses
from ..transforms.work import Work
from .beam_args import as_arguments, value_of
from .metric_specs import BASELINE_COLUMN, metrics_from
from .options import DECLARED, Options
from .runners import new_launch
from .scoring import Scoring, columns_named

# These concern files or the runner, which here are the pipeline's own business.
NOT_HERE = {"input", "output", "config", "limit", "overwrite", "estimate", "runner"}
NOT_HERE |= {"encoding", "delimiter", "sheet", "no_wait", "bigquery_table", "judge_moved"}
LOCAL_RUNNERS = ("DirectRunner", "FnApiRunner", "PrismRunner", "InteractiveRunner")


class Evaluated(NamedTuple):
    results: PCollection[dict[str, Any]]  # one a row, candidate and metric
    summary: PCollection[dict[str, Any]]  # one element, as in summary.json


class Evaluate(beam.PTransform):
    """Scores a bounded PCollection of dicts. The options are those of `rubricbeam evaluate`.

    Each result has the columns of a run folder's results, and its row as `input`.
    """

    def __init__(self, metrics: Sequence[Any] | str = "general_quality", **options: Any) -> None:
        super().__init__()
        known = {name for name, option in DECLARED.items() if "evaluate" in option.jobs} - NOT_HERE
        for name in options.keys() - known:
            raise UsageError(f"Evaluate has no option '{name}'.{suggestion(name, known)}")
        self.options = Options.of({**options, "metrics": metrics})
        self.metrics = metrics_from(self.options.metrics)

    @no_annotations  # Beam would warn that it cannot check a named tuple
    def expand(self, input_or_inputs: Any) -> Evaluated:
        if not input_or_inputs.is_bounded or not input_or_inputs.windowing.is_default():
            raise UsageError("Evaluate takes a bounded PCollection in the global window.")
        options = _on_the_runner_of(input_or_inputs.pipeline, self.options)
        # The rows cannot be looked at yet: a lone candidate is compared with the baseline column.
        has_baseline = len(options.candidates) == 1 or BASELINE_COLUMN in options.columns
        scoring = Scoring.of(self.metrics, options, new_launch(), has_baseline)
        metrics, judge, manifest = scoring.metrics, scoring.judge, scoring.manifest
        if options.runner != Options().runner and (judge.rpm or judge.tpm):
            if not judge.uses_redis:
                raise UsageError("This pipeline's workers need a Redis cache to share a quota.")
            workers = value_of(options.beam_args, "max_num_workers")
            judge = dataclasses.replace(judge, shares=int(workers or 1))
        names = columns_named(metrics, options)
        reading = formats.Reading(options.columns, options.candidates, names)
        size = manifest.batch_rows
        scored = (
            input_or_inputs
            | "BatchRows" >> beam.BatchElements(size, size)
            | "ReadCases" >> beam.Map(_work_on, reading, manifest, options.media_root)
            | GenerateRubrics(metrics, judge)
            | ValidateResponses(metrics, judge)
            | ComputeMetrics(metrics)
            | "Finish" >> beam.Map(_finished)
        )
        parts = scored | "DropInputs" >> beam.MapTuple(lambda _, batch, part: (batch, part))
        return Evaluated(
            results=scored | "ListResults" >> beam.FlatMapTuple(_results),
            summary=parts | Summarize(manifest, metrics),
        )


def _on_the_runner_of(pipeline: beam.Pipeline, options: Options) -> Options:
    """So that a graph that leaves this machine gets a job's defaults and its guards on keys."""
    runner = type(pipeline.runner).__name__
    given = pipeline.options.get_all_options()
    beam_args = tuple(as_arguments({n: given[n] for n in ("project", "region", "max_num_workers")}))
    if not runner.endswith(LOCAL_RUNNERS):
        options = dataclasses.replace(options, runner=runner)
    return dataclasses.replace(options, beam_args=beam_args)


def _work_on(
    records: list[Any], reading: formats.Reading, manifest: Manifest, media_root: str | None
) -> Work:
    batch = formats.batch_of(records, reading)
    batch = dataclasses.replace(batch, storage=STORAGE, media_root=media_root)
    return dataclasses.replace(Work.whole(batch, manifest.metrics), records=records)


def _finished(work: Work) -> tuple[Sequence[Any], Batch, Part]:
    part = work.to_part()
    count(len(work.batch.rows), part.results["score"].null_count, work.usage)
    return work.records, work.batch, part


def _results(
    records: Sequence[Mapping[str, Any]], batch: Batch, part: Part
) -> Iterator[dict[str, Any]]:
    for result in part.results.to_pylist():
        # A PCollection has no order, so its rows have no numbers.
        offset = result.pop("row")
        has_id = batch.rows[offset].get("id") not in (None, "")
        yield {**result, "id": result["id"] if has_id else None, "input": records[offset]}
