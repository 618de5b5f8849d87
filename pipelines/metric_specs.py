"""Metrics as users name them, to metrics ready for one run."""

import dataclasses
import inspect
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.errors import UsageError
from ..core.result import MetricInfo
from ..judges.config import JudgeConfig
from ..judges.settings import check_settings
from ..metrics import catalogue
from ..metrics.base import JudgedMetric, Metric, PairwiseJudgedMetric
from ..metrics.gecko import Gecko

BASELINE_COLUMN = "baseline_model_response"


def metrics_from(specs: Sequence[Any]) -> list[Metric]:
    metrics = [metric_from(spec) for spec in specs]
    if not metrics:
        raise UsageError("Name at least one metric.")
    name, count = Counter(metric.name for metric in metrics).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"Two metrics are called '{name}'. Give one a name of its own, as in {name}:name=other."
        )
    return metrics


def metric_from(spec: Any) -> Metric:
    """From `bleu:tokenize=13a`, from a config file's mapping, or a Metric as it is."""
    if isinstance(spec, Metric):
        return spec
    if isinstance(spec, Mapping):
        return _from_mapping(dict(spec))
    if not isinstance(spec, str):
        raise UsageError(f"{spec!r} is not a metric.")
    # A colon starts a parameter only before `key=`, so that a value may hold one (llama3:8b).
    name, *parameters = re.split(r":(?=\s*[\w-]+\s*=)", spec)
    if ":" in name:
        raise UsageError(f"In '{spec}', a parameter must look like key=value.")
    pairs = (parameter.partition("=") for parameter in parameters)
    return catalogue.find(name, {k.strip().replace("-", "_"): v.strip() for k, _, v in pairs})


def _from_mapping(spec: dict[str, Any]) -> Metric:
    spec |= spec.pop("metric_spec_parameters", None) or {}
    if len(spec) == 1 and isinstance(parameters := next(iter(spec.values())), Mapping):
        return _from_mapping({"metric": next(iter(spec)), **parameters})
    if "metric" in spec:
        return catalogue.find(str(spec.pop("metric")), spec)
    if "name" not in spec:
        raise UsageError(f"A metric needs a name; this one has only {', '.join(spec)}.")
    name = str(spec.pop("name"))
    if {"custom_function", "remote_custom_function"} & spec.keys():
        return catalogue.configured(_function_metric(name, spec), spec)
    if {"prompt_template", "criteria"} & spec.keys():
        return catalogue.configured(_rating_metric(name, spec), spec)
    return catalogue.find(name, spec)


def _function_metric(name: str, spec: dict[str, Any]) -> Metric:
    """Takes its own keys out of `spec`."""
    from ..metrics.functions import CustomFunction, RemoteFunction

    if "custom_function" in spec:
        return CustomFunction(name=name, function=spec.pop("custom_function"))
    return RemoteFunction(name=name, source=spec.pop("remote_custom_function"))


def _rating_metric(name: str, spec: dict[str, Any]) -> Metric:
    """Takes its own keys out of `spec`."""
    from ..metrics.custom_ratings import rating_metric, template_metric

    build = template_metric if "prompt_template" in spec else rating_metric
    signature = inspect.signature(build)
    own = {key: spec.pop(key) for key in signature.parameters if key in spec}
    try:
        signature.bind(name, **own)
    except TypeError as error:
        raise UsageError(f"The metric '{name}' is {error}.") from None
    return build(name, **own)


def for_run(
    metric: Metric,
    judge: JudgeConfig,
    candidates: Sequence[str],
    samples: int | None,
    has_baseline_column: bool,
) -> Metric:
    """The metric with what only the run can say: its votes, candidates and baseline."""
    if not isinstance(metric, JudgedMetric):
        return metric
    if metric.needs_vision and not judge.sees_media:
        raise UsageError(
            f"{metric.name} needs a judge that sees images, and '{judge.spec}' reads only text. "
            "Name another with --judge."
        )
    check_own_model(metric, judge)
    # The embedded judge is deterministic: a second sample would repeat the first.
    metric = dataclasses.replace(metric, samples=1 if judge.embedded else metric.samples or samples)
    if isinstance(metric, Gecko):
        return dataclasses.replace(metric, candidates=tuple(candidates))
    if not isinstance(metric, PairwiseJudgedMetric):
        return metric
    baseline = BASELINE_COLUMN if has_baseline_column else candidates[0]
    if list(candidates) == [baseline]:
        raise UsageError(
            f"{metric.name} compares two responses: add a '{BASELINE_COLUMN}' column, "
            "or name two columns with --candidates."
        )
    return dataclasses.replace(metric, baseline=baseline)


def check_own_model(metric: JudgedMetric, judge: JudgeConfig) -> None:
    if judge.embedded and (metric.needs_hosted_model or metric.judge_model or metric.step_models):
        raise UsageError(
            f"{metric.name} names a model of its own, and the judge is the embedded one. "
            "Name the service that has that model as the judge."
        )
    if settings := metric.judge_model_generation_config:
        check_settings(settings, judge, f"the generation config of {metric.name}")


def describe(metric: Metric, judge: JudgeConfig, candidates: Sequence[str]) -> MetricInfo:
    signature = metric.signature
    if isinstance(metric, JudgedMetric):
        signature += f"|{judge.signature}"
    against = metric.baseline if isinstance(metric, PairwiseJudgedMetric) else None
    scored = tuple(candidate for candidate in candidates if candidate != against)
    return MetricInfo(metric.name, signature, metric.scale, scored, against)
