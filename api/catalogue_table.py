"""The catalogue, as `rubricbeam metrics` prints it."""

from ..core.result import Scale
from ..metrics import catalogue
from ..metrics.base import Metric
from .terminal import GAP, page, wrapped

TRACE = "agent_eval_data"


def catalogue_table() -> str:
    metrics = catalogue.METRICS
    rows = [("metric", "scale", "calls"), *((m.id, _span(m.scale), m.calls) for m in metrics)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    starts = [GAP.join(map(str.ljust, row, widths)) + GAP for row in rows]
    inputs = ["inputs", *(_inputs(m).replace(f" or {TRACE}", "*") for m in metrics)]
    best_at_zero = [metric.id for metric in metrics if metric.scale.best != "high"]
    notes = (
        f"* or {TRACE}, a whole trace.",
        f"Higher is better, but 0 is best for {' and '.join(best_at_zero)}.",
        "Calls are for a row and one candidate, at most: voting stops once it is settled.",
        "`rubricbeam metrics NAME` describes one, with its options.",
    )
    return page(
        (line for start, text in zip(starts, inputs, strict=True) for line in _after(start, text)),
        (line for note in notes for line in wrapped(note)),
    )


def metric_page(name: str) -> str:
    metric = catalogue.find(name)
    best = "" if metric.scale.best == "high" else ", 0 is best"
    return page(
        [
            *wrapped(f"{metric.id}: {metric.description}"),
            *_after("  inputs       ", _inputs(metric)),
            *_after("  scale        ", _span(metric.scale) + best),
            *_after("  calls a row  ", metric.calls),
            *_after("  options      ", ", ".join(metric.option_names())),
        ]
    )


def _after(start: str, text: str) -> list[str]:
    return wrapped(text, start, hanging=len(start))


def _inputs(metric: Metric) -> str:
    return ", ".join(need.replace("|", " or ") for need in metric.inputs)


def _span(scale: Scale) -> str:
    if scale.low is None or scale.high is None:
        return "any number"
    return f"{scale.low:g} {'or' if scale.binary else 'to'} {scale.high:g}"
