"""How many rows it would take to show a difference, by the very test that gives the verdict."""

import dataclasses
import math
from bisect import bisect_left
from collections.abc import Callable

from .intervals import Clustering, Estimate, Sample, normal_quantile

POWER = 0.8
# Numbers of two significant digits, up to a billion.
ROUND_COUNTS = (*range(10), *(n * 10**zeros for zeros in range(8) for n in range(10, 100)))


def rows_needed(seen: Sample, test: Callable[[Sample], Estimate], alpha: float) -> int | None:
    """The pairs that would show a true difference of the size seen four times in five.

    They are enough when even the run that four in five outdo passes the test.
    """
    estimate = test(seen)
    if not seen.mean or not estimate.ci95:
        return None
    # The rates of wins and losses fix their variance; any other has to be estimated.
    variance = seen.squares / (seen.count if estimate.method == "tango" else seen.count - 1)

    def is_enough(count: int) -> bool:
        error = math.sqrt(estimate.design_effect * variance / count)
        shown = 1 - normal_quantile(POWER) * error / abs(seen.mean)
        p_value = test(_grown(seen, count, shown, variance)).p_value if shown > 0 else None
        return p_value is not None and p_value < alpha

    at = bisect_left(ROUND_COUNTS, True, bisect_left(ROUND_COUNTS, seen.count + 1), key=is_enough)
    return ROUND_COUNTS[at] if at < len(ROUND_COUNTS) else None


def _grown(seen: Sample, count: int, shown: float, variance: float) -> Sample:
    """`count` rows like those seen, in clusters like theirs, with a share of their difference."""
    growth, squares = count / seen.count, variance * (count - 1)
    # Wins and losses each give way as far as they vary with the mean: no loss seen, none comes.
    lead = (seen.ups - seen.downs) / seen.count
    ups_sway, downs_sway = seen.ups * (1 - lead), seen.downs * (1 + lead)
    shortfall = (1 - shown) * (seen.ups - seen.downs) / (ups_sway + downs_sway or 1)
    clusters = seen.clustering and Clustering(
        math.ceil(seen.clustering.count * growth),
        seen.clustering.squared_sizes * growth,
        seen.clustering.cubed_sizes * growth,
        seen.clustering.squares * squares / seen.squares if seen.squares else 0.0,
    )
    return dataclasses.replace(
        seen,
        count=count,
        mean=seen.mean * shown,
        squares=squares,
        ups=(seen.ups - shortfall * ups_sway) * growth,
        downs=(seen.downs + shortfall * downs_sway) * growth,
        clustering=clusters,
    )
