"""The summary's figures for one slice of a run, or for the whole of it."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..core.result import Scale
from . import intervals
from .intervals import Clustering, Estimate, Range, Sample
from .layout import EVEN, KINDS, Layout, Pair, compared_ends
from .moments import DOWNS, LEAST, MOST, SQUARES, TOTAL, UPS, WEIGHT, Floats
from .power import rows_needed

Entry = dict[str, Any]


@dataclass
class Figures:
    layout: Layout
    moments: Floats  # by field and series
    counts: list[int]  # rows, then errors by series and kind
    spread: Floats | None  # the moments of the clusters' means

    @property
    def rows(self) -> int:
        return self.counts[0]

    def sample(self, series: int) -> Sample | None:
        sums = self.moments[:, series].tolist()
        count, least, most = int(sums[WEIGHT]), sums[LEAST], sums[MOST]
        if not count:
            return None
        # Rounding must not give equal scores a spread, or a mean other than their value.
        mean, squares = (least, 0.0) if least == most else (sums[TOTAL] / count, sums[SQUARES])
        clustering = None
        if self.spread is not None and series < self.layout.observed:
            weight, total, between, clusters, cubes = self.spread[: DOWNS + 1, series].tolist()
            offset = total / weight - mean
            between = between + weight * offset * offset if squares else 0.0
            clustering = Clustering(int(clusters), weight, cubes, between)
        return Sample(
            count, mean, squares, least, most, int(sums[UPS]), int(sums[DOWNS]), clustering
        )

    def scales(self) -> dict[str, Scale]:
        """Each metric's scale. An open one whose scores are all 0 or 1 counts as pass or fail."""
        scales = {}
        for metric in self.layout.manifest.metrics:
            places = [at for at, (owner, _) in enumerate(self.layout.scores) if owner is metric]
            samples = [sample for at in places if (sample := self.sample(at))]
            is_pass_fail = not ends_of(metric.scale) and all(
                s.least >= 0 and s.most <= 1 and s.ups + s.downs == s.count for s in samples
            )
            found = Scale(0.0, 1.0, True, metric.scale.best)
            scales[metric.name] = found if samples and is_pass_fail else metric.scale
        return scales

    def metric(self, place: int, scale: Scale, has_rubrics: bool) -> Entry:
        metric, candidate = self.layout.scores[place]
        sample, ends = self.sample(place), ends_of(scale)
        estimate = score_interval(sample, scale) if sample else Estimate()
        errors = self.counts[1 + place * len(KINDS) :][: len(KINDS)]
        scored, total = (sample.count, sample.count * sample.mean) if sample else (0, 0.0)
        missing = self.rows - scored
        can_pass = ends and (scale.binary or has_rubrics) and not metric.against
        return {
            "metric": metric.name,
            "candidate": candidate,
            "scored": scored,
            "errors": {kind: count for kind, count in zip(KINDS, errors, strict=True) if count},
            "mean": sample and sample.mean,
            "stdev": sample and sample.stdev,
            "ci95": estimate.ci95,
            "reliable": estimate.reliable,
            "method": estimate.method,
            "clusters": sample.units if sample and sample.clustering else None,
            "bounds": [(total + missing * end) / self.rows for end in ends]
            if ends and missing
            else None,
            "pass_rate": (sample.ups if scale.best == "high" else sample.downs) / scored
            if sample and can_pass
            else None,
            "higher_is_better": scale.best == "high",
            "scale": dataclasses.asdict(scale),
            "against": metric.against,
            "signature": metric.signature,
            "histogram": None,
            "error_examples": {},
            "rubric_types": [],
        }

    def comparison(self, index: int, scale: Scale) -> Entry:
        pair = self.layout.pairs[index]
        sample, least, most = map(self.sample, self.layout.pair_series(index))
        test = partial(_difference_interval, pair=pair, scale=scale)
        estimate = test(sample) if sample else Estimate()
        pairs, ups, downs = (sample.count, sample.ups, sample.downs) if sample else (0, 0, 0)
        wins, losses = (ups, downs) if scale.best == "high" else (downs, ups)
        bounds = worst_case = None
        if ends_of(scale) and least and most and pairs < self.rows:
            bounds = [least.mean, most.mean]
            if sample and estimate.ci95:
                low = test(_clustered_like(sample, least)).ci95
                high = test(_clustered_like(sample, most)).ci95
                worst_case = low and high and [low[0], high[1]]
        return {
            "metric": pair.metric.name,
            "candidate": pair.candidate,
            "baseline": pair.baseline,
            "pairs": pairs,
            "unpaired": self.rows - pairs,
            "difference": sample and sample.mean,
            "stdev": sample and sample.stdev,
            "ci95": estimate.ci95,
            "p_value": estimate.p_value,
            "wins": wins,
            "ties": pairs - wins - losses,
            "losses": losses,
            "reliable": estimate.reliable,
            "method": estimate.method,
            "design_effect": estimate.design_effect,
            "bounds": bounds,
            "worst_case_ci95": worst_case,
            "best": scale.best,
            "pairwise": pair.other is None,
            # For `decide`, which alone knows how many comparisons share the 5%.
            "rows_needed_at": sample and partial(rows_needed, sample, test),
        }


def ends_of(scale: Scale) -> Range | None:
    return None if scale.low is None or scale.high is None else (scale.low, scale.high)


def score_interval(sample: Sample, scale: Scale) -> Estimate:
    if ends := ends_of(scale):
        return intervals.mean_interval(sample, ends)
    estimate = intervals.open_interval(sample)
    if not estimate.ci95:
        return estimate
    least, most = estimate.ci95
    least = least if scale.low is None else max(least, scale.low)
    most = most if scale.high is None else min(most, scale.high)
    return dataclasses.replace(estimate, ci95=(least, most))


def _difference_interval(sample: Sample, pair: Pair, scale: Scale) -> Estimate:
    if not ends_of(scale):
        return intervals.open_interval(sample)
    if pair.other is None:
        return intervals.paired_pass_fail_interval(sample, EVEN)
    low, high = compared_ends(scale)
    if scale.binary:
        return intervals.paired_pass_fail_interval(sample, high - low)
    return intervals.bounded_interval(sample, (low - high, high - low), sample.ups + sample.downs)


def _clustered_like(observed: Sample, filled: Sample) -> Sample:
    """The filled-in series, its rows taken to be as alike within clusters as the observed ones."""
    if not (clusters := observed.clustering):
        return filled
    growth = filled.count / observed.count
    size = clusters.squared_sizes / observed.count
    effect = clusters.squares / observed.squares if observed.squares else size
    clustering = Clustering(
        clusters.count,
        clusters.squared_sizes * growth**2,
        clusters.cubed_sizes * growth**3,
        effect * filled.squares,
    )
    return dataclasses.replace(filled, clustering=clustering)
