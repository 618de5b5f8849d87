"""From a comparison's figures to a decision, said in plain words."""

from collections.abc import Sequence

from .entries import Entry
from .intervals import ALPHA
from .wording import counted, number, span


def decide(comparisons: Sequence[Entry]) -> None:
    """Add verdicts to a family of comparisons. The chance that any is a false alarm is 5%."""
    tested = [entry for entry in comparisons if entry["p_value"] is not None]
    for entry in comparisons:
        entry["adjusted_p_value"] = None
    for entry, adjusted in zip(tested, holm([entry["p_value"] for entry in tested]), strict=True):
        entry["adjusted_p_value"] = adjusted
    for entry in comparisons:
        entry["verdict"] = _verdict(entry)
        rows_needed_at = entry.pop("rows_needed_at")
        is_open = entry["verdict"] == "cannot_tell" and entry["p_value"] is not None
        entry["rows_needed"] = rows_needed_at(ALPHA / len(tested)) if is_open else None
        entry["sentence"] = _finding(entry, len(tested)) + _caveats(entry)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, floor = [0.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return adjusted


def _excludes_zero(ends: Sequence[float] | None) -> bool:
    return ends is not None and (ends[0] > 0 or ends[1] < 0)


def _verdict(entry: Entry) -> str:
    if not _excludes_zero(entry["ci95"]) or entry["adjusted_p_value"] >= ALPHA:
        return "cannot_tell"
    return "better" if (entry["difference"] > 0) == (entry["best"] == "high") else "worse"


def _finding(entry: Entry, family: int) -> str:
    candidate, metric = entry["candidate"], entry["metric"]
    rival = f"than {entry['baseline']} on {metric}"
    undecided = f"Cannot tell whether {candidate} is better or worse {rival}"
    if not entry["pairs"]:
        return f"{undecided}: no row could be compared."
    if not entry["ci95"]:
        return f"{undecided}: the rows that could be compared give no interval."
    what = {"high": "", "low": " where lower is better", "zero": " in distance from 0"}[
        entry["best"]
    ]
    figures = (
        f"{number(entry['difference'], signed=True)}"
        f"{' from an even 0.5' if entry['pairwise'] else what}"
        f" (95% interval {span(entry['ci95'], signed=True)})"
    )
    if entry["verdict"] != "cannot_tell":
        return f"{candidate} is {entry['verdict']} {rival}: {figures}."
    if _excludes_zero(entry["ci95"]):
        figures += f" would count alone, but not after correcting for {family:,} comparisons"
    elif entry["ties"] == entry["pairs"]:
        figures = f"they tie on every row, {figures}"
    needed = entry["rows_needed"]
    more = f"; a difference of this size would take about {needed:,} rows to show" if needed else ""
    return f"{undecided}: {figures}{more}."


def _caveats(entry: Entry) -> str:
    caveats = ""
    if entry["verdict"] != "cannot_tell" and entry["unpaired"]:
        left_out = counted(entry["unpaired"], "row")
        if not _excludes_zero(entry["worst_case_ci95"]):
            caveats += f" The {left_out} left out for errors could overturn this."
    if entry["ci95"] and not entry["reliable"]:
        caveats += " The interval is rough: it rests on few rows, few clusters or an outlier."
    return caveats
