"""The fake judge as a program. It serves until it is ended, and reports its counts at /stats."""

import argparse
import random
import threading

from fake_judge import FakeJudge
from fake_quotas import FixedWindows, TokenBucket


def main():
    parser = argparse.ArgumentParser(description="Serve a fake judge, and print its URL.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="median seconds a call")
    parser.add_argument("--sigma", type=float, default=0.0, help="of a log-normal latency")
    parser.add_argument("--rps", type=float, help="the quota, in requests a second")
    parser.add_argument("--burst", type=float, help="requests that can be saved up")
    parser.add_argument("--window", type=float, help="grant the quota in fixed windows this long")
    parser.add_argument("--outage", type=float, nargs=2, default=(0, 0), metavar=("FROM", "UNTIL"))
    parser.add_argument("--fault_rate", type=float, default=0.0)
    parser.add_argument("--no_hints", action="store_true")
    options = parser.parse_args()
    draw = random.Random(0)
    fake = FakeJudge(
        port=options.port,
        latency=lambda call: options.latency * draw.lognormvariate(0, options.sigma),
        outage=options.outage,
        fault_rate=options.fault_rate,
        hints=not options.no_hints,
        record=False,
    )
    if options.window:
        fake.quota = FixedWindows(options.rps, options.window)
    elif options.rps:
        fake.quota = TokenBucket(options.rps, options.burst)
    with fake:
        print(fake.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
