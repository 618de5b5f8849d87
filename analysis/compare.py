"""Two runs compared row by row, through the same sums as the candidates of one run."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from ..core.errors import UsageError
from ..core.names import find_name
from ..core.result import MetricInfo
from .gates import Summary, check_requirements, regated
from .layout import Grid, Layout
from .named_columns import NamedColumns
from .pairing import Run
from .run_folder import SERVER, Manifest, RunFolder
from .summary import summary_of
from .sums import Key, Piece, Sums, add_up, sum_grid
from .wording import counted


def compare(
    a: RunFolder,
    b: RunFolder,
    *,
    require: Sequence[str] = (),
    slice_by: Sequence[str] = (),
    cluster_by: str | None = None,
    max_error_rate: float = 0.01,
) -> Summary:
    """Run B against run A, on the rows that both have, in the shape of a run's summary.

    Slices and clusters are read from B's rows. Runs that were clustered stay so.
    """
    old, new = Run(a), Run(b)
    options = Manifest(
        candidates=(),
        metrics=(),
        judge=new.manifest.judge,
        started=new.manifest.started,
        sources=(a.path, b.path),
        slice_by=tuple(slice_by),
        cluster_by=cluster_by or new.manifest.cluster_by or old.manifest.cluster_by,
        require=tuple(require),
        max_error_rate=max_error_rate,
    )
    comparison = _Comparison(old, new, options)
    check_requirements(require, comparison.layout.manifest)
    sums = add_up(comparison.pieces())
    return comparison.conclude(sums)


class _Comparison:
    def __init__(self, old: Run, new: Run, options: Manifest) -> None:
        self.runs = old, new
        self.names = _names(old.folder, new.folder)
        self.rivals = _rivals(old, new)
        metrics, self.places = [], ([], [])
        for metric, counterpart in _shared_metrics(old, new):
            rivals = [
                r
                for r in self.rivals
                if r[0] in metric.candidates and r[1] in counterpart.candidates
            ]
            for rival in rivals:
                self.places[0].append(old.layout.scores.index((metric, rival[0])))
                self.places[1].append(new.layout.scores.index((counterpart, rival[1])))
            if labels := tuple(label for rival in rivals for label in self._labels(rival)):
                metrics.append(dataclasses.replace(metric, candidates=labels, against=None))
        if not metrics:
            raise UsageError("The two runs have no metric in common, so nothing can be compared.")
        labelled = [self._labels(rival) for rival in self.rivals]
        candidates = tuple(label for labels in labelled for label in labels)
        manifest = dataclasses.replace(options, candidates=candidates, metrics=tuple(metrics))
        # In `layout.scores`, a place of run A is followed by its counterpart in run B.
        self.layout = Layout(manifest, {second: first for first, second in labelled})
        self.other_prompts = self.other_material = 0
        self.other_rubrics = np.zeros(len(self.places[0]), np.int64)

    def _labels(self, rival: tuple[str, str]) -> tuple[str, str]:
        if len(self.rivals) == 1:
            return self.names
        return f"{self.names[0]}/{rival[0]}", f"{self.names[1]}/{rival[1]}"

    def pieces(self) -> Iterator[tuple[Key, Piece]]:
        """Run A is held as arrays while run B streams past."""
        (old, new), manifest = self.runs, self.layout.manifest
        held = old.read_all(self.places[0])
        order = np.argsort(held.ids)
        ids = held.ids[order]
        old.refuse_repeats(ids)
        named = NamedColumns(filter(None, (*manifest.slice_by, manifest.cluster_by)))
        new_ids, count = [ids[:0]], 0
        for rows, own in new.read(self.places[1]) if len(ids) else ():
            new_ids.append(own.ids)
            named.add_to(rows)
            other = held.take(order[np.minimum(np.searchsorted(ids, own.ids), len(ids) - 1)])
            same_id, same_prompt = other.ids == own.ids, other.prompts == own.prompts
            self.other_prompts += int((same_id & ~same_prompt).sum())
            paired = np.flatnonzero(same_id & same_prompt)
            if not len(paired):
                continue
            other, own = other.take(paired), own.take(paired)
            self.other_material += int((other.material != own.material).sum())
            differ = (other.rubrics != own.rubrics) & (other.rubrics != 0) & (own.rubrics != 0)
            self.other_rubrics += differ.sum(axis=1)
            grid = Grid(_in_turn(other.scores, own.scores), _in_turn(other.errors, own.errors))
            yield from sum_grid(
                self.layout, grid, [rows[at] for at in paired.tolist()], count, Sums()
            )
            count += len(paired)
        new.refuse_repeats(np.sort(np.concatenate(new_ids)))
        if sum(map(len, new_ids)):
            named.refuse_missing(new.folder.path)

    def conclude(self, sums: Sums) -> Summary:
        if not sums.rows:
            reason = "other prompts" if self.other_prompts else "no id in common"
            raise UsageError(f"No row can be paired: the two runs' rows have {reason}.")
        own = [
            (run, run.summary["metrics"][place])
            for places in zip(*self.places, strict=True)
            for run, place in zip(self.runs, places, strict=True)
        ]
        for at, (run, entry) in enumerate(own):
            sums.examples |= {
                (at, kind): (0, text) for kind, text in entry["error_examples"].items()
            }
            if run.summary["rows"] == sums.rows and entry["rubric_types"]:
                sums.rubrics[at] = _verdict_counts(entry["rubric_types"])
        result = summary_of(self.layout, sums)
        for ours, (run, entry) in zip(result["metrics"], own, strict=True):
            if run.summary["rows"] == sums.rows and "corpus_score" in entry:
                ours["corpus_score"] = entry["corpus_score"]
        old, new = self.runs
        # Rows that only run B has are no loss: data sets grow.
        result["lost_rows"] = max(old.summary["rows"] - sums.rows, new.unreadable)
        result["unreadable_rows"] = max(old.unreadable, new.unreadable)
        result = regated(result, ())
        result["notes"] += self._notes(sums.rows)
        result["runs"] = {n: run.folder.path for n, run in zip(self.names, self.runs, strict=True)}
        return result

    def _notes(self, paired: int) -> Iterator[str]:
        compared = {metric.name for metric in self.layout.manifest.metrics}
        for side, (name, run) in enumerate(zip(self.names, self.runs, strict=True)):
            if run.unreadable:
                yield f"Left out: {counted(run.unreadable, 'unreadable row')} of {name}."
            if alone := run.summary["rows"] - paired - self.other_prompts - run.unreadable:
                rows = counted(alone, "row")
                yield f"Left out: {rows} of {name} missing from {self.names[1 - side]}."
            names = [m.name for m in run.manifest.metrics if m.name not in compared]
            names += [c for c in run.manifest.candidates if all(c != r[side] for r in self.rivals)]
            if names:
                yield f"Left out, because only {name} has them: {', '.join(names)}."
        if self.other_prompts:
            rows = counted(self.other_prompts, "row")
            yield f"Left out: {rows} with the same id but another prompt."
        if self.other_material:
            rows = counted(self.other_material, "paired row")
            yield f"The reference, context, history or rival response differs on {rows}."
        differing: dict[str, int] = {}
        for (metric, _), count in zip(self.layout.scores[::2], self.other_rubrics, strict=True):
            differing[metric.name] = max(differing.get(metric.name, 0), int(count))
        for name, count in differing.items():
            if count:
                yield (
                    f"The rubrics of {name} differ on {counted(count, 'paired row')}, which blurs "
                    "the comparison. Give both runs the same ones, from `rubricbeam rubrics`."
                )
        servers = [run.manifest.identity.get(SERVER) for run in self.runs]
        if all(servers) and servers[0] != servers[1]:
            yield f"The judge ran at {servers[0]}, then at {servers[1]}: it may be another model."
        before, after = (run.summary["usage"]["versions"] for run in self.runs)
        for model in sorted(before.keys() & after.keys()):
            if before[model] != after[model]:
                versions = f"{', '.join(before[model])}, then {', '.join(after[model])}"
                yield f"Other versions of {model} answered in the two runs: {versions}."


def _names(a: RunFolder, b: RunFolder) -> tuple[str, str]:
    first, second = (PurePosixPath(folder.path).name for folder in (a, b))
    return (first, second) if first and second and first != second else ("A", "B")


def _rivals(old: Run, new: Run) -> list[tuple[str, str]]:
    before, after = old.manifest.candidates, new.manifest.candidates
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    # A name that both runs have is spoken for.
    free = tuple(name for name in before if name not in after)
    found = {name: name if name in before else find_name(free, name) for name in after}
    if not (rivals := [(first, second) for second, first in found.items() if first]):
        raise UsageError(
            f"Candidates are paired by name, but one run has {', '.join(before)} "
            f"and the other {', '.join(after)}."
        )
    return rivals


def _shared_metrics(old: Run, new: Run) -> Iterator[tuple[MetricInfo, MetricInfo]]:
    counterparts = {metric.name: metric for metric in new.manifest.metrics}
    for metric in old.manifest.metrics:
        if counterpart := counterparts.get(metric.name):
            if metric.signature != counterpart.signature:
                raise UsageError(
                    f"The two runs did not measure {metric.name} alike. Its signature is "
                    f"'{metric.signature}' in {old.folder.path} and "
                    f"'{counterpart.signature}' in {new.folder.path}."
                )
            yield metric, counterpart


def _in_turn(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, second], axis=1).reshape(-1, first.shape[1])


def _verdict_counts(types: Sequence[dict]) -> Counter[tuple[str, bool]]:
    failed = Counter({(kind["type"], False): kind["failed"] for kind in types})
    return failed + Counter({(k["type"], True): k["checked"] - k["failed"] for k in types})
