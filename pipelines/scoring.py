"""How a run scores: its metrics, its judge and its manifest, from the options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ..analysis.gates import check_requirements
from ..analysis.run_folder import Manifest
from ..judges.config import JudgeConfig
from ..metrics.base import ComputedMetric, JudgedMetric, Metric
from ..metrics.gecko import Gecko
from .data_set import DataSet
from .judge_choice import judge_of
from .metric_specs import describe, for_run
from .options import Options

SMALLEST_BATCH, LARGEST_BATCH = 64, 256  # rows, for a hosted judge
ENOUGH_BATCHES = 32  # for results to appear steadily, and for several workers to share


@dataclass(frozen=True)
class Scoring:
    metrics: tuple[Metric, ...]
    judge: JudgeConfig
    manifest: Manifest

    @classmethod
    def of(
        cls,
        metrics: Sequence[Metric],
        options: Options,
        launch: str,
        has_baseline_column: bool,
        data: DataSet | None = None,
    ) -> "Scoring":
        is_judged = _any_judged(metrics)
        judge = judge_of(options, launch) if is_judged else JudgeConfig()
        if any(isinstance(metric, Gecko) and metric.medium == "video" for metric in metrics):
            judge = replace(judge, is_shown_video=True)
        candidates = options.candidates
        ready = tuple(
            for_run(metric, judge, candidates, options.samples, has_baseline_column)
            for metric in metrics
        )
        manifest = Manifest(
            candidates=candidates,
            metrics=tuple(describe(metric, judge, candidates) for metric in ready),
            judge=judge.signature if is_judged else None,
            slice_by=options.slice_by,
            cluster_by=options.cluster_by,
            require=options.require,
            max_error_rate=options.max_error_rate,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            batch_rows=batch_rows(metrics, judge, data),
            # Each candidate costs a batch some fixed work, so its share must not dwindle.
            batch_megabytes=min(max(len(candidates) // 4, 1), 32),
        )
        check_requirements(options.require, manifest)
        return cls(ready, judge, manifest)

    @property
    def is_judged(self) -> bool:
        return _any_judged(self.metrics)


def columns_named(metrics: Sequence[Metric], options: Options) -> tuple[str, ...]:
    """Every column that a run may ask for, candidates apart."""
    needs = [name for metric in metrics for need in metric.inputs for name in need.split("|")]
    return tuple(dict.fromkeys([*needs, *options.slice_by, *filter(None, [options.cluster_by])]))


def batch_rows(metrics: Sequence[Metric], judge: JudgeConfig, data: DataSet | None) -> int:
    """Small where rows are dear, so that results appear soon; large where kernels need them so."""
    if _any_judged(metrics):
        return judged_batch_rows(judge, data)
    return 256 if any(isinstance(m, ComputedMetric) and m.slow for m in metrics) else 4096


def judged_batch_rows(judge: JudgeConfig, data: DataSet | None) -> int:
    """Storing and summing a batch costs as much as a dozen calls, so long runs take larger ones."""
    if judge.embedded:
        return 4
    rows = data.guess_rows(at_most=ENOUGH_BATCHES * LARGEST_BATCH) if data else 0
    return max(SMALLEST_BATCH, rows // ENOUGH_BATCHES)


def _any_judged(metrics: Sequence[Metric]) -> bool:
    return any(isinstance(metric, JudgedMetric) for metric in metrics)
