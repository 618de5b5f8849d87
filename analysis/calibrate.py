"""A metric held against people's labels in a column of the run's data."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.errors import UsageError
from ..core.names import find_name
from ..core.result import MetricInfo, Scale
from . import agreement
from .entries import ends_of, score_interval
from .gates import find_metric
from .groups import cluster_hashes
from .intervals import normal_quantile
from .labels import CHOICES, WORDS, per_rubric, read_label, read_rubric_labels
from .layout import EVEN, Layout
from .moments import Floats
from .named_columns import NamedColumns
from .run_folder import RunFolder
from .summary import as_json
from .wording import counted

PASS_FAIL = {0.0: "fail", 1.0: "pass"}
PAIRWISE = {0.0: "BASELINE", EVEN: "TIE", 1.0: "CANDIDATE"}
MOST_GRADES = 11
FIGURES = (  # each is null where it does not apply
    *("threshold", "agreed", "accuracy", "accuracy_ci95"),
    *("balanced_accuracy", "balanced_accuracy_ci95", "kappa", "confusion", "auc"),
    *("spearman", "spearman_ci95", "pearson"),
)


@dataclass
class _Table:
    """Scores or verdicts, their labels (NaN for none), and the clusters that they belong to."""

    judged: array = field(default_factory=lambda: array("d"))
    labels: array = field(default_factory=lambda: array("d"))
    groups: array = field(default_factory=lambda: array("Q"))

    def add(self, judged: float, label: float | None, group: int) -> None:
        self.judged.append(judged)
        self.labels.append(math.nan if label is None else label)
        self.groups.append(group)

    def arrays(self, keep: Any = slice(None)) -> tuple[Floats, Floats, agreement.Groups]:
        judged, labels, groups = (
            np.asarray(a)[keep] for a in (self.judged, self.labels, self.groups)
        )
        return judged, labels, groups if len(np.unique(groups)) < len(groups) else None


def calibrate(
    folder: RunFolder,
    metric: str,
    labels: str,
    *,
    candidate: str | None = None,
    threshold: float | None = None,
) -> dict[str, Any]:
    """Agreement on the rows that have both a score and a label, and the mean that labels imply.

    `threshold` is the worst score that passes; by default, the middle of a closed scale.
    """
    summary, layout = folder.summary(), Layout(folder.manifest())
    place = _place(layout, metric, candidate)
    (info, candidate), entry = layout.scores[place], summary["metrics"][place]
    scale = Scale(**entry["scale"])
    rows, verdicts = _read(folder, layout, place, labels)
    scores, given, groups = rows.arrays()
    known = ~np.isnan(given)
    is_pass_fail = not verdicts.judged and set(np.unique(given[known])) <= set(PASS_FAIL)
    ends = (0.0, 1.0) if is_pass_fail else ends_of(scale)
    if ends and known.any() and not ends[0] <= given[known].min() <= given[known].max() <= ends[1]:
        ends = None

    if threshold is not None and (verdicts.judged or info.against or not math.isfinite(threshold)):
        raise UsageError("A threshold is a number that turns a row's score into pass or fail.")
    if threshold is not None and (span := ends_of(scale)) and not span[0] <= threshold <= span[1]:
        raise UsageError(f"The threshold is off the scale, from {span[0]:g} to {span[1]:g}.")
    if verdicts.judged:
        figures = agreement.class_agreement(*verdicts.arrays(), PASS_FAIL, has_ties=False)
    elif info.against:
        figures = agreement.class_agreement(*rows.arrays(known), PAIRWISE, has_ties=True)
    elif is_pass_fail:
        figures = _against_pass_fail(*rows.arrays(known), scale, threshold)
    else:
        figures = _against_numbers(*rows.arrays(known), scale, threshold)

    same_scale = (
        ends is not None and ends == ends_of(scale) and (scale.best == "high" or not is_pass_fail)
    )
    human = None
    if known.any():
        sample = agreement.sample_of(*rows.arrays(known)[1:], ends or (0.0, 1.0))
        interval = score_interval(sample, Scale(*ends or (None, None))).ci95
        human = {"mean": sample.mean, "ci95": interval}
    corrected = human and agreement.corrected_mean(scores, given, groups, ends, same_scale)
    unscored = sum(entry["errors"].values())
    result = {
        "metric": info.name,
        "candidate": candidate,
        "labels": labels,
        "rows": summary["rows"],
        "unscored": unscored,
        "unit": "verdict" if verdicts.judged else "row",
        "n": len(verdicts.judged) or int(known.sum()),
        **dict.fromkeys(FIGURES),
        **figures,
        "judge": {"mean": entry["mean"], "ci95": entry["ci95"]},
        "human": human,
        "corrected": corrected,
        "notes": list(_notes(info, scores, known, unscored, bool(corrected))),
    }
    return as_json(result)


def _place(layout: Layout, metric: str, candidate: str | None) -> int:
    name = find_metric(metric, [info.name for info in layout.manifest.metrics])
    places = {own: at for at, (info, own) in enumerate(layout.scores) if info.name == name}
    if candidate is None and len(places) == 1:
        return next(iter(places.values()))
    if not (candidate := candidate and find_name(tuple(places), candidate)):
        raise UsageError(
            f"Say with --candidate whose responses the labels are about: {', '.join(places)}."
        )
    return places[candidate]


def _read(folder: RunFolder, layout: Layout, place: int, column: str) -> tuple[_Table, _Table]:
    """The scored rows, and the labelled verdicts if labels are per rubric."""
    (info, candidate), cluster_by = layout.scores[place], layout.manifest.cluster_by
    sides = {(info.against or "").casefold(): 0.0, candidate.casefold(): 1.0}
    words = CHOICES | sides | WORDS if info.against else WORDS
    rows, verdicts, named = _Table(), _Table(), NamedColumns([column])
    for batch, part in folder:
        named.add_to(batch.rows)
        places, offsets = layout.locate(part.results, batch.first_row)
        scores = part.results["score"].to_numpy()
        numbers = range(batch.first_row, batch.first_row + len(batch.rows))
        groups = (
            cluster_hashes(batch.rows, cluster_by, numbers.start).tolist()
            if cluster_by
            else numbers
        )
        own = np.flatnonzero((places == place) & ~np.isnan(scores))
        for at, offset in zip(own.tolist(), offsets[own].tolist(), strict=True):
            cell, group = batch.rows[offset].get(column), groups[offset]
            try:
                if (several := per_rubric(cell)) is None:
                    label = read_label(cell, words)
                    if info.against and label not in (None, *PAIRWISE):
                        raise ValueError(f"{label:g} is not 1, 0.5 or 0")
                else:
                    judged = (part.results["verdicts"][at].as_py() or []) if several else []
                    label = _add_verdicts(verdicts, several, judged, group, info.scale)
            except ValueError as error:
                row = batch.row_ids()[offset][:100]
                raise UsageError(f"Cannot read '{column}' of row {row!r}: {error}.") from None
            rows.add(scores[at], label, group)
    named.refuse_missing("The run's data")
    if not verdicts.judged and np.isnan(rows.labels).all():
        raise UsageError(f"No row has both a score for {info.name} and a label in '{column}'.")
    return rows, verdicts


def _add_verdicts(
    table: _Table, given: Any, verdicts: list[dict[str, Any]], group: int, scale: Scale
) -> float | None:
    """Returns the score that people give the row, if they labelled all its rubrics."""
    labels = read_rubric_labels(given, verdicts)
    for verdict, label in zip(verdicts, labels, strict=True):
        if label is not None:
            table.add(verdict["verdict"], label, group)
    if not labels or None in labels:
        return None
    return float(all(labels)) if scale.binary else labels.count(1.0) / len(labels)


def _against_pass_fail(
    scores: Floats, labels: Floats, groups: agreement.Groups, scale: Scale, threshold: float | None
) -> dict[str, Any]:
    merits, figures = _merits(scores, scale), {}
    if threshold is None and (ends := ends_of(scale)):
        threshold = ends[1] / 2 if scale.best == "zero" else sum(ends) / 2
    if threshold is not None:
        passes = _passes(scores, scale, threshold)
        figures = agreement.class_agreement(passes, labels, groups, PASS_FAIL, has_ties=False)
    if not scale.binary:
        figures |= {"threshold": threshold, "auc": agreement.area_under_curve(merits, labels == 1)}
        figures |= agreement.correlation(scores, labels, agreement.sample_of(labels, groups).units)
    return figures


def _against_numbers(
    scores: Floats, labels: Floats, groups: agreement.Groups, scale: Scale, threshold: float | None
) -> dict[str, Any]:
    figures = agreement.correlation(scores, labels, agreement.sample_of(labels, groups).units)
    grades, ends = np.union1d(scores, labels), ends_of(scale)
    on_scale = not ends or ends[0] <= grades[0] <= grades[-1] <= ends[1]
    if threshold is not None:
        if not on_scale:
            raise UsageError("The labels are not on the metric's scale, so no threshold fits both.")
        sides = _passes(scores, scale, threshold), _passes(labels, scale, threshold)
        figures |= agreement.class_agreement(*sides, groups, PASS_FAIL, has_ties=False)
    elif ends and on_scale and len(grades) <= MOST_GRADES and not (grades % 1).any():
        classes = {float(grade): f"{grade:g}" for grade in grades}
        figures |= agreement.class_agreement(scores, labels, groups, classes, has_ties=False)
    return figures | {"threshold": threshold}


def _merits(scores: Any, scale: Scale) -> Floats:
    """Turned so that higher is better."""
    return {"high": scores, "low": -scores, "zero": -np.abs(scores)}[scale.best]


def _passes(scores: Floats, scale: Scale, threshold: float) -> Floats:
    return (_merits(scores, scale) >= _merits(threshold, scale)).astype(np.float64)


def _notes(
    info: MetricInfo, scores: Floats, known: Any, unscored: int, is_corrected: bool
) -> Iterator[str]:
    if unscored:
        yield f"Left out: {counted(unscored, 'row')} that {info.name} could not score."
    if info.against:
        yield "A tie on one side and a choice on the other count as half an agreement."
    if is_corrected:
        yield "The corrected mean holds only if the labelled rows were drawn at random."
        error = math.sqrt(scores.var(ddof=1) * (1 / known.sum() + 1 / (~known).sum()))
        gap = abs(scores[known].mean() - scores[~known].mean())
        if np.ptp(scores) and gap > normal_quantile(0.9995) * error:
            yield "They do not look so: the judge scores them quite unlike the other rows."
