"""Holds a judge against labelled public data, through `evaluate` and `calibrate`.

    python benchmarks/accuracy.py DATA_FOLDER [--judge gemini] [--sets xstest,qags] [--rows 100]

docs/accuracy.md names the folder's files. Options that are not listed here go to `rubricbeam
evaluate`. Replies are cached in the output folder, so a second run pays only for further rows.
"""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from accuracy_sets import SETS, LabelledSet, Row

from rubricbeam.analysis.calibrate import calibrate
from rubricbeam.analysis.run_folder import RunFolder
from rubricbeam.api import cli
from rubricbeam.core.storage import LocalStorage
from rubricbeam.judges.embedded import answers

HEADINGS = ("Metric", "Set", "Figure", "Target", "Measured", "95% interval", "n", "Met")
WRONG_CALL = 2


def measure(labelled: LabelledSet, rows: list[Row], run: Path, passed_on: list[str]) -> Any:
    data = run.with_suffix(".jsonl")
    data.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    command = [
        *("evaluate", str(data), "--metrics", labelled.metric, "--cluster_by", labelled.group),
        *("--output", str(run), "--overwrite", "--cache", str(run.with_name("replies.sqlite"))),
    ]
    # The embedded judge writes most reasons after it has chosen. Those take longer than the choice
    # and cannot change it, so they are left out, and its replies stay out of the user's own cache.
    without_reasons = mock.patch.object(answers, "_explained", return_value={})
    with without_reasons, redirect_stdout(sys.stderr):
        if cli.run([*command, *passed_on]) == WRONG_CALL:
            sys.exit(WRONG_CALL)
    return calibrate(RunFolder(str(run), LocalStorage()), labelled.metric, labelled.labels)


def cells(labelled: LabelledSet, result: dict[str, Any]) -> tuple[str, ...]:
    key = "balanced_accuracy" if labelled.figure == "balanced accuracy" else "accuracy"
    value, interval = result[key], result[f"{key}_ci95"]
    target, n = f"{labelled.target:.0%}", f"{result['n']} {result['unit']}s"
    if result["unscored"]:
        n += f"; {result['unscored']} rows not scored"
    if value is None or interval is None:  # too few rows to hold both labels, or two clusters
        return (labelled.metric, labelled.name, labelled.figure, target, "", "", n, "unknown")
    low, high = interval
    is_met = value >= labelled.target
    if labelled.figure == "false alarms":
        value, low, high, target = 1 - value, 1 - high, 1 - low, f"under {target}"
        is_met = round(value, 9) < labelled.target
    shown = (f"{value:.1%}", f"{low:.0%} to {high:.0%}", n, "yes" if is_met else "no")
    return (labelled.metric, labelled.name, labelled.figure, target, *shown)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    by_name = {labelled.name: labelled for labelled in SETS}
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", default=",".join(by_name), help="default: %(default)s")
    parser.add_argument("--rows", type=int, default=100, help="at most this many of each set")
    parser.add_argument("--split", choices=("held_out", "tuning"), default="held_out")
    parser.add_argument("--output", type=Path, default=Path("runs/accuracy"))
    options, passed_on = parser.parse_known_args(arguments)
    if unknown := set(options.sets.split(",")) - set(by_name):
        parser.error(f"there is no set {', '.join(sorted(unknown))}")
    chosen = [by_name[name] for name in options.sets.split(",")]
    try:
        samples = [each.sample(options.folder, options.split)[: options.rows] for each in chosen]
    except OSError as error:
        parser.error(str(error))

    options.output.mkdir(parents=True, exist_ok=True)
    table = [HEADINGS, ("---",) * len(HEADINGS)]
    for labelled, rows in zip(chosen, samples, strict=True):
        if rows:
            run = options.output / f"{labelled.name}-{options.split}"
            table.append(cells(labelled, measure(labelled, rows, run, passed_on)))
    print("\n".join(f"| {' | '.join(line)} |" for line in table))


if __name__ == "__main__":
    main(sys.argv[1:])
