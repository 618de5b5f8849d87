"""How much of a judge's quota a run uses, through the command line, against the fake judge.

    python benchmarks/quota.py                       every case; about four minutes
    python benchmarks/quota.py named outage --protocol gemini

"Used" is the calls admitted from the first to the last, over what the quota offered in that
time, what it had saved up at the start included; with fixed windows, over all but the last.
"Run s" and "Rows/s" are for the whole process, start-up included.
"""

import argparse
import asyncio
import json
import math
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

FAKE_JUDGE = Path(__file__).parent.parent / "tests" / "serve_fake_judge.py"
RUBRICBEAM = Path(sys.executable).with_name("rubricbeam")


@dataclass(frozen=True)
class Case:
    rps: int
    seconds: int
    latency: float = 0.25
    named: bool = False
    window: int | None = None
    outage: tuple[int, int] | None = None

    def server_options(self) -> list[object]:
        window = ["--window", self.window] if self.window else []
        outage = ["--outage", *self.outage] if self.outage else []
        return ["--rps", self.rps, "--latency", self.latency, *window, *outage]

    def used(self, admitted_at: list[float]) -> float:
        if self.window:
            end = admitted_at[-1] // self.window * self.window
            return sum(at < end for at in admitted_at) / (self.rps * end)
        closed = self.outage[1] - self.outage[0] - 1 if self.outage else 0
        saved_up = 0 if self.named else 1  # a named quota is a ceiling, so its burst is not for use
        return len(admitted_at) / (self.rps * (admitted_at[-1] - closed + saved_up))


CASES = {
    "slow_judge_long": Case(100, 180, latency=2),
    "minute_windows_long": Case(20, 180, window=60),
    "small_long": Case(10, 120, latency=2),
    "outage": Case(100, 20, outage=(5, 45)),
    "named": Case(100, 20, named=True),
    "named_slow_judge": Case(100, 20, latency=2, named=True),
    "unnamed": Case(100, 20),
    "slow_judge": Case(100, 20, latency=2),
    "small": Case(10, 20),
    "second_windows": Case(100, 20, window=1),
    "five_second_windows": Case(100, 30, window=5),
}
TAIL_ROWS = 10_000
TAIL_SERVER = ("--latency", 1, "--sigma", 1)


@contextmanager
def fake_judge(*options: object) -> Iterator[str]:
    command = [sys.executable, FAKE_JUDGE, *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def evaluate(url: str, protocol: str, rows: int, *options: object) -> dict[str, Any]:
    """The server's counts after one run, with the run's `seconds` and its rows `lost`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = (json.dumps({"prompt": f"Ask {n}.", "response": f"Say {n}."}) for n in range(rows))
        (folder / "data.jsonl").write_text("\n".join(lines))
        judge = ["--judge", f"{protocol}:m", "--judge_url", url, "--cache", folder / "cache"]
        job = [
            "evaluate",
            folder / "data.jsonl",
            "--metrics",
            "fluency",
            "--output",
            folder / "run",
        ]
        began = time.monotonic()
        run = subprocess.run([RUBRICBEAM, *map(str, [*job, *judge, *options])], capture_output=True)
        seconds = time.monotonic() - began
        if not (summary := folder / "run" / "summary.json").exists():
            raise RuntimeError(run.stderr.decode())
        scored = json.loads(summary.read_text())["metrics"][0]["scored"]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats") as stats:
        return json.load(stats) | {"seconds": seconds, "lost": rows - scored}


def quota_row(name: str, protocol: str) -> str:
    case = CASES[name]
    rows = case.rps * case.seconds
    with fake_judge(*case.server_options()) as url:
        run = evaluate(url, protocol, rows, *(["--rpm", 60 * case.rps] if case.named else []))
    admitted = run["admitted_at"]
    used, achieved = case.used(admitted), rows / run["seconds"]
    refused = run["refused"] / (run["refused"] + len(admitted))
    note = ""
    if case.outage:
        after = [at - case.outage[1] for at in admitted if at >= case.outage[1]]
        full = (a for a, b in zip(after, after[case.rps * 9 // 10 :], strict=False) if b - a <= 1)
        note = f"full rate {next(full, math.inf):.1f} s after it ends"
    figures = f"{run['seconds']:.1f} | {used:.0%} | {achieved:.1f} | {refused:.1%} | {run['lost']}"
    return f"| {name} | {case.rps} | {case.latency} | {figures} | {note} |"


async def bare_loop(url: str, concurrency: int) -> float:
    numbers, began = iter(range(TAIL_ROWS)), time.monotonic()

    async def lane(http: aiohttp.ClientSession) -> None:
        for number in numbers:
            body = {"model": "m", "messages": [{"role": "user", "content": f"Ask {number}."}]}
            async with http.post(f"{url}/v1/chat/completions", json=body) as response:
                await response.json()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await asyncio.gather(*(lane(http) for _ in range(concurrency)))
    return time.monotonic() - began


def long_tail_row(protocol: str) -> str:
    """Both servers draw the same latencies. The bare loop's time has no start-up in it."""
    with fake_judge(*TAIL_SERVER) as url:
        run = evaluate(url, protocol, TAIL_ROWS)
    with fake_judge(*TAIL_SERVER) as url:
        bare = asyncio.run(bare_loop(url, run["most_in_flight"]))
    note = f"{run['seconds'] / bare:.2f} times a bare loop at {run['most_in_flight']} in flight"
    figures = f"{run['seconds']:.1f} | | | | {run['lost']}"
    return f"| long_tail | none | 1, log-normal | {figures} | {note} |"


def main() -> None:
    known = [*CASES, "long_tail"]
    parser = argparse.ArgumentParser(description="Measure how well a run fills a judge's quota.")
    parser.add_argument("cases", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--protocol", choices=["openai", "gemini"], default="openai")
    parser.add_argument("--at_once", type=int, default=4, help="cases that run side by side")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(known):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    columns = "Case, Quota a second, Latency s, Run s, Used, Rows/s, Refused, Rows lost, Note"
    print(f"| {columns.replace(',', ' |')} |\n{'| --- ' * 9}|", flush=True)
    with ThreadPoolExecutor(options.at_once) as pool:
        names = [name for name in options.cases if name in CASES]
        for row in pool.map(lambda name: quota_row(name, options.protocol), names):
            print(row, flush=True)
    if "long_tail" in options.cases:  # alone, since it needs the processor
        print(long_tail_row(options.protocol))


if __name__ == "__main__":
    main()
