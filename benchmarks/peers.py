"""rubricbeam beside its peers: whole processes, start-up included, with cache and report on.

    python benchmarks/peers.py                     every comparison; about five minutes
    python benchmarks/peers.py sentences start_up  some of them

The first run also builds an environment for each tool. Every run checks that each row was scored,
and that the tools' scores agree. Of repeated runs, each tool's fastest counts.
"""

import argparse
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import pyarrow.parquet as pq
from environments import peer_python
from harness import (
    MODEL,
    Bench,
    Cost,
    FakeJudge,
    Run,
    bench,
    check,
    chosen,
    judge_options,
    loopback_judge,
    met,
    table,
)
from inputs import SNIPPET, TEXT_METRICS

SCRIPTS = Path(__file__).resolve().parent / "peer_scripts"
LATENCY = 0.2
IN_FLIGHT = (64, 128, 256)  # each peer is tried at all, and keeps its best
IN_FLIGHT_WITHOUT_LATENCY = 32
SAMPLE = 500


@dataclass(frozen=True)
class Finding:
    work: str
    figure: str
    target: str
    is_met: bool


class Comparisons:
    def __init__(self, bench: Bench, whole: bool) -> None:
        self.bench, self.whole = bench, whole
        self.print_row = table("Work", "Tool", "Wall s", "CPU s")

    def judge_10000(self) -> Iterator[Finding]:
        yield self._rating(10_000, times=5, repeats=1)

    def judge_1000(self) -> Iterator[Finding]:
        yield self._rating(1000, times=2, repeats=2)

    def openai_call(self) -> Iterator[Finding]:
        ours, peer = (self._per_call(tool, "openai") for tool in ("rubricbeam", "Ragas"))
        figure = f"{ours:.2f} ms; Ragas {peer:.2f} ms"
        yield Finding("CPU a call, OpenAI's protocol", figure, "0.7 ms", ours <= 0.7)

    def gemini_call(self) -> Iterator[Finding]:
        ours, bare = (self._per_call(tool, "gemini") for tool in ("rubricbeam", "google-genai"))
        figure = f"{ours:.2f} ms, {ours - bare:+.2f} ms on a bare loop"
        yield Finding("CPU a call, Gemini", figure, "+0.5 ms", ours - bare <= 0.5)

    def sentences(self) -> Iterator[Finding]:
        work, rows = "200,000 sentence pairs", 200_000
        run = self._our_text_scores(work, rows, words=20)
        peer = self._peer_text_scores(run, "rouge_score_rs", rows, words=20)
        self._show(work, "sacrebleu, rouge-score-rs", peer)
        yield _faster(work, run.cost, peer, "sacrebleu and rouge-score-rs", times=5)

    def long_texts(self) -> Iterator[Finding]:
        work, rows, shape = "20,000 texts of 200 words", 20_000, {"words": 200, "line_words": 20}
        run, name = self._our_text_scores(work, rows, **shape), "sacrebleu and rouge-score"
        peer = self._peer_text_scores(run, "rouge_score", rows if self.whole else SAMPLE, **shape)
        if not self.whole:
            name += f" (scaled from {SAMPLE} rows, start-up counted once)"
            one = self._peer_text_scores(run, "rouge_score", 1, **shape)
            scale = (rows - 1) / (SAMPLE - 1)
            wall, cpu = (peer.wall - one.wall) * scale, (peer.cpu - one.cpu) * scale
            peer = Cost(one.wall + wall, one.cpu + cpu)
        self._show(work, name, peer)
        yield _faster(work, run.cost, peer, name, times=20)

    def start_up(self) -> Iterator[Finding]:
        bench, data = self.bench, self._file(inputs.pairs(10, words=20))
        costs = self._fastest(
            "Start-up",
            {
                "--help": lambda: bench.rubricbeam("--help"),
                "10 rows": lambda: bench.evaluate(data, 10, "--metrics", TEXT_METRICS).cost,
                "import Beam": lambda: bench.time(
                    bench.scripts / "python", "-c", "import apache_beam"
                ),
            },
            repeats=5,
        )
        helping, extra = costs["--help"].wall, costs["10 rows"].wall - costs["import Beam"].wall
        yield Finding("`rubricbeam --help`", f"{helping:.2f} s", "0.3 s", helping <= 0.3)
        figure = f"{extra:+.2f} s on importing Beam"
        yield Finding("10 rows of computed metrics", figure, "+0.6 s", extra <= 0.6)

    def remote_function(self) -> Iterator[Finding]:
        work, rows = "`remote_custom_function`, 20,000 rows", 20_000
        config = self.bench.new_folder() / "config.yaml"
        metric = {"name": "length", "remote_custom_function": SNIPPET}
        config.write_text(json.dumps({"metrics": [metric]}))
        run = self.bench.evaluate(self._file(inputs.questions(rows)), rows, "--config", config)
        lengths = [len(row["response"]) for row in inputs.questions(rows)]
        check(_scores(run, "length").tolist() == lengths, "the snippet's scores are wrong")
        self._show(work, "rubricbeam", run.cost)
        rate = rows / run.cost.wall
        yield Finding(work, f"{rate:,.0f} rows a second", "2,000", rate >= 2000)

    def _rating(self, rows: int, times: int, repeats: int) -> Finding:
        work, tools = f"{rows:,} ratings, 200 ms judge", {"rubricbeam": None, **self._tuned_peers}
        runs = {
            _named(tool, in_flight): partial(self._rate, tool, rows, LATENCY, in_flight)
            for tool, in_flight in tools.items()
        }
        costs = self._fastest(work, runs, repeats)
        ours = costs.pop("rubricbeam")
        best = min(costs, key=lambda name: costs[name].wall)
        return _faster(work, ours, costs[best], best, times)

    @cached_property
    def _tuned_peers(self) -> dict[str, int]:
        """The number of calls in flight at which each peer is fastest on this machine."""

        def seconds(tool: str, in_flight: int) -> float:
            cost = self._rate(tool, 1000, LATENCY, in_flight)
            self._show("Tuning, on 1,000 ratings", _named(tool, in_flight), cost)
            return cost.wall

        return {tool: min(IN_FLIGHT, key=partial(seconds, tool)) for tool in ("Ragas", "DeepEval")}

    def _per_call(self, tool: str, protocol: str) -> float:
        """Milliseconds of CPU that each further row adds, on a judge that answers at once."""
        few, many, seconds = 100, 5100, []
        for rows in (few, many):
            cost = self._rate(tool, rows, 0.0, IN_FLIGHT_WITHOUT_LATENCY, protocol)
            self._show(f"{rows:,} ratings, instant judge, {protocol}", tool, cost)
            seconds.append(cost.cpu)
        return (seconds[1] - seconds[0]) / (many - few) * 1000

    def _rate(
        self, tool: str, rows: int, latency: float, in_flight: int | None, protocol: str = "openai"
    ) -> Cost:
        """`in_flight` is for peers: rubricbeam finds its own."""
        data = self._file(inputs.questions(rows))
        with _judge_by_ticket(latency) as judge:
            if tool == "rubricbeam":
                options = ["--metrics", "fluency", *judge_options(judge, protocol)]
                run = self.bench.evaluate(data, rows, *options)
                cost, passed = run.cost, (_scores(run, "fluency") == 5).tolist()
            else:
                name = tool.lower().removeprefix("google-")
                # The bare loop gets the very release of google-genai that rubricbeam has.
                python = self.bench.scripts / "python" if name == "genai" else peer_python(name)
                scores = self.bench.new_folder() / "scores"
                script = SCRIPTS / f"with_{name}.py"
                cost = self.bench.time(python, script, data, scores, judge.url, MODEL, in_flight)
                passed = json.loads(scores.read_text())
        check(len(judge.admitted_at) == rows, f"{tool} made {len(judge.admitted_at)} calls")
        check(passed == [_passes(row) for row in range(rows)], f"{tool}'s scores are wrong")
        return cost

    def _our_text_scores(self, work: str, rows: int, **shape: int) -> Run:
        data = self._file(inputs.pairs(rows, **shape))
        run = self.bench.evaluate(data, rows, "--metrics", TEXT_METRICS)
        self._show(work, "rubricbeam", run.cost)
        return run

    def _peer_text_scores(self, ours: Run, package: str, rows: int, **shape: int) -> Cost:
        data, scores = self._file(inputs.pairs(rows, **shape)), self.bench.new_folder() / "scores"
        script = SCRIPTS / "with_sacrebleu.py"
        cost = self.bench.time(peer_python("text"), script, data, scores, package)
        columns = np.fromfile(scores).reshape(rows, -1).T
        for metric, theirs in zip(TEXT_METRICS.split(","), columns, strict=True):
            gap = np.abs(_scores(ours, metric)[:rows] - theirs).max()
            check(gap < 1e-12, f"{metric} differs from the peer's by {gap}")
        return cost

    def _fastest(
        self, work: str, runs: Mapping[str, Callable[[], Cost]], repeats: int
    ) -> dict[str, Cost]:
        """The tools take turns, so that a busy spell on the machine falls on all alike."""
        rounds = [{tool: run() for tool, run in runs.items()} for _ in range(repeats)]
        best = {tool: min((r[tool] for r in rounds), key=lambda c: c.wall) for tool in runs}
        for tool, cost in best.items():
            self._show(work, tool, cost)
        return best

    def _file(self, rows: Iterator[inputs.Row]) -> Path:
        return inputs.write_lines(self.bench.new_folder() / "data.jsonl", rows)

    def _show(self, work: str, tool: str, cost: Cost) -> None:
        self.print_row(work, tool, f"{cost.wall:.2f}", f"{cost.cpu:.2f}")


def _named(tool: str, in_flight: int | None) -> str:
    return f"{tool}, {in_flight} in flight" if in_flight else tool


def _faster(work: str, ours: Cost, peer: Cost, name: str, times: int) -> Finding:
    ratio = peer.wall / ours.wall
    figure = f"{ratio:.1f} times as fast as {name}; {peer.cpu / ours.cpu:.1f} times by CPU"
    return Finding(work, figure, f"{times} times", ratio >= times)


def _scores(run: Run, metric: str) -> np.ndarray:
    only = [("metric", "=", metric)]
    results = pq.read_table(run.folder / "results", columns=["row", "score"], filters=only)
    return results.sort_by("row")["score"].to_numpy()


def _passes(ticket: int) -> bool:
    return ticket % 3 > 0


def _judge_by_ticket(latency: float) -> FakeJudge:
    """Gives a row the same verdict whichever tool asks, in the form that the tool wants."""

    def passes(call: Any) -> bool:
        return _passes(int(re.findall(r"Ticket (\d+):", call.text)[0]))

    def verdict(call: Any) -> dict[str, Any]:
        passed = passes(call)
        return {"reason": "It reads so.", "score": 10 * passed, "value": ("fail", "pass")[passed]}

    return loopback_judge(
        latency,
        choose=lambda call, question, choices: "5" if passes(call) else "1",
        generate=verdict,
        respond=lambda call: json.dumps(verdict(call)),
    )


def main() -> None:
    known = [name for name in vars(Comparisons) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description="Measure rubricbeam beside its peers.")
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument(
        "--whole", action="store_true", help="run rouge-score on all the long texts (8 minutes)"
    )
    options = parser.parse_args()
    names = chosen(options.names, known)
    with bench() as place:
        comparisons = Comparisons(place, options.whole)
        findings = [finding for name in names for finding in getattr(comparisons, name)()]
    rows = ([found.work, found.figure, found.target, met(found.is_met)] for found in findings)
    table("Work", "rubricbeam", "Target", "", rows=rows)


if __name__ == "__main__":
    main()
