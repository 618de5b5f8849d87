"""Results as text for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..analysis.wording import counted, number, span
from .terminal import clipped, page, printable, table, wrapped

Result = Mapping[str, Any]

MOST_SLICE_LINES = 40
MOST_TYPES = 5
STATUS = {"done": "done", "gate_failed": "a gate failed", "incomplete": "incomplete"}
OUTCOMES = {"passed": "PASS", "failed": "FAIL", "unmeasured": "UNMEASURED"}
AGREEMENT = {
    "accuracy": ("accuracy", "{:.1%}".format),
    "balanced_accuracy": ("balanced accuracy", "{:.1%}".format),
    "kappa": ("Cohen's kappa", number),
    "auc": ("area under the ROC curve", number),
    "spearman": ("rank correlation (Spearman)", number),
    "pearson": ("linear correlation (Pearson)", number),
}
MEANS = {
    "judge": "the judge's, on all rows",
    "human": "people's, on the labelled rows",
    "corrected": "corrected for the judge's bias",
}
ROUGH = "~ marks a rough interval: it rests on few rows, few clusters or an outlier."


def summary_table(summary: Result) -> str:
    return page(
        _means(summary["metrics"]),
        _comparisons(summary["comparisons"]),
        _slices(summary["slices"]),
        _rubric_types(summary["metrics"]),
        _errors(summary["metrics"]),
        _section("Gates", [f"{OUTCOMES[g['outcome']]}  {g['sentence']}" for g in summary["gates"]]),
        _section("Notes", summary["notes"]),
        wrapped(_closing(summary)),
    )


def comparison_table(result: Result) -> str:
    runs = [f"{name}: {path}" for name, path in result["runs"].items()]
    return page([printable(line) for line in runs], summary_table(result).splitlines())


def calibration_table(result: Result) -> str:
    heading = (
        f"{result['metric']} for {result['candidate']} against '{result['labels']}', "
        f"on {counted(result['n'], result['unit'])}"
    )
    if result["threshold"] is not None:
        heading += f", with the threshold at {result['threshold']:g}"
    if result["agreed"] is not None:
        heading += f": {result['agreed']:,} agree"
    agreement = [
        {
            "agreement": name,
            "value": shown(result[key]),
            "95% interval": " to ".join(map(shown, result.get(f"{key}_ci95") or ())),
        }
        for key, (name, shown) in AGREEMENT.items()
        if result[key] is not None
    ]
    means = [
        {
            "mean": name,
            "value": _figure(result[key]["mean"]),
            "95% interval": _interval({"reliable": True, **result[key]}),
        }
        for key, name in MEANS.items()
        if result[key]
    ]
    return page(
        wrapped(heading + "."),
        table(agreement, names=1),
        _confusion(result["confusion"]) if result["confusion"] else [],
        table(means, names=1),
        wrapped(ROUGH) if result["corrected"] and not result["corrected"]["reliable"] else [],
        _section("Notes", result["notes"]),
    )


def _confusion(confusion: Result) -> list[str]:
    classes = confusion["classes"]
    rows = [
        {"": f"people: {label}"}
        | {f"judge: {name}": f"{count:,}" for name, count in zip(classes, counts, strict=True)}
        for label, counts in zip(classes, confusion["counts"], strict=True)
    ]
    return table(rows, names=1)


def _means(entries: Sequence[Result]) -> list[str]:
    rows = [
        {
            "metric": entry["metric"],
            "candidate": entry["candidate"],
            "mean": _figure(entry["mean"]),
            "95% interval": _interval(entry),
            "stdev": _figure(entry["stdev"]),
            "pass rate": "" if entry["pass_rate"] is None else f"{entry['pass_rate']:.1%}",
            "corpus": "" if entry.get("corpus_score") is None else number(entry["corpus_score"]),
            "scored": f"{entry['scored']:,}",
            "errors": f"{sum(entry['errors'].values()):,}",
        }
        for entry in entries
    ]
    is_rough = any(entry["ci95"] and not entry["reliable"] for entry in entries)
    return [*table(rows, names=2), *(wrapped(ROUGH) if is_rough else [])]


def _comparisons(entries: Sequence[Result]) -> list[str]:
    rows = [
        {
            "metric": entry["metric"],
            "candidate": entry["candidate"],
            "verdict": entry["verdict"].replace("_", " "),
            "difference": _figure(entry["difference"], signed=True),
            "95% interval": _interval(entry, signed=True),
            "adjusted p": _p_value(entry["adjusted_p_value"]),
            "win/tie/loss": f"{entry['wins']:,}/{entry['ties']:,}/{entry['losses']:,}",
        }
        for entry in entries
    ]
    sentences = [line for entry in entries for line in wrapped(entry["sentence"])]
    return [*table(rows, names=2, words=["verdict"]), "", *sentences] if entries else []


def _slices(slices: Sequence[Result]) -> list[str]:
    rows = []
    for piece in slices:
        compared = {(e["metric"], e["candidate"]): e for e in piece["comparisons"]}
        rivals = {(e["metric"], e["baseline"]) for e in piece["comparisons"]}
        for entry in piece["metrics"]:
            key = entry["metric"], entry["candidate"]
            if key in rivals:
                continue
            pair = compared.get(key)
            rows.append(
                {
                    "slice": f"{piece['column']}={piece['value']}",
                    "metric": entry["metric"],
                    "candidate": entry["candidate"],
                    "verdict": pair["verdict"].replace("_", " ") if pair else "",
                    "rows": f"{piece['rows']:,}",
                    "mean": _figure(entry["mean"]),
                    "difference": _figure(pair["difference"], signed=True) if pair else "",
                    "95% interval": _interval(pair or entry, signed=bool(pair)),
                }
            )
    if len(rows) <= MOST_SLICE_LINES:
        return table(rows, names=3, words=["verdict"])
    rows.sort(key=lambda row: {"worse": 0, "better": 1}.get(row["verdict"], 2))
    rest = f"... and {len(rows) - MOST_SLICE_LINES:,} more lines, which the JSON has in full."
    return [*table(rows[:MOST_SLICE_LINES], names=3, words=["verdict"]), *wrapped(rest)]


def _rubric_types(entries: Sequence[Result]) -> list[str]:
    lines = []
    for entry in entries:
        failing = [
            f"{kind['type']} {kind['failed']:,} of {kind['checked']:,}"
            for kind in entry["rubric_types"][:MOST_TYPES]
            if kind["failed"]
        ]
        if failing:
            lines.append(f"{entry['metric']}, {entry['candidate']}: {'; '.join(failing)}")
    return _section("Rubric types that fail most", lines)


def _errors(entries: Sequence[Result]) -> list[str]:
    lines = []
    for entry in entries:
        owner = f"{entry['metric']}, {entry['candidate']}"
        for kind, count in entry["errors"].items():
            example = entry["error_examples"].get(kind)
            such_as = f", such as: {clipped(example)}" if example else ""
            lines.append(f"{owner}: {count:,} {kind}{such_as}")
        if entry["bounds"] and entry["scored"]:
            lines.append(
                f"{owner}: had those been scored, the mean would be {span(entry['bounds'])}"
            )
    return _section("Errors", lines)


def _closing(summary: Result) -> str:
    usage, facts = summary["usage"], [counted(summary["rows"], "row")]
    if usage["calls"] or usage["cached_calls"]:
        facts.append(f"{counted(usage['calls'], 'call')} and {usage['cached_calls']:,} cached")
        facts.append(f"{usage['input_tokens']:,} tokens in and {usage['output_tokens']:,} out")
        cost = usage["cost_usd"]
        facts.append("cost unknown" if cost is None else f"${cost:,.{4 if 0 < cost < 1 else 2}f}")
    return f"{', '.join(facts)}. Status: {STATUS[summary['status']]}."


def _figure(value: float | None, signed: bool = False) -> str:
    return "-" if value is None else number(value, signed)


def _interval(entry: Result, signed: bool = False) -> str:
    if not entry["ci95"]:
        return "-"
    return ("" if entry["reliable"] else "~") + span(entry["ci95"], signed)


def _p_value(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3g}"


def _section(title: str, items: Sequence[str]) -> list[str]:
    return [title, *(line for item in items for line in wrapped(item, "  "))] if items else []
