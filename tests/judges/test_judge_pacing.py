"""On a virtual clock, so these take no real time and do not depend on the machine."""

import asyncio
import heapq

import pytest
from fake_quotas import FixedWindows, TokenBucket
from virtual_time import REQUEST, SimulatedServer, run_virtually

from rubricbeam.judges.backend import JudgeStopped
from rubricbeam.judges.config import JudgeConfig
from rubricbeam.judges.hosted import HostedModel
from rubricbeam.judges.wire import Fault, Unreachable


def share_used(server, rate, seconds, **options):
    return seconds / (server.serve(rate * seconds, **options) - server.latency)


@pytest.mark.parametrize("latency", [0.25, 2])
def test_a_named_quota_is_filled_and_never_passed(latency):
    server = SimulatedServer(latency, quota=TokenBucket(100, burst=5))
    assert 0.95 <= share_used(server, 100, 10, rpm=6000) <= 1
    assert server.refused == 0
    assert 8 < server.throttled_seconds < 10.2


def test_a_token_quota_is_kept_though_the_forecast_is_wrong():
    server = SimulatedServer(tokens=1000, token_quota=TokenBucket(10_000))
    assert 0.95 <= share_used(server, 10, 30, tpm=600_000) <= 1.05
    assert server.refused_share < 0.02


def test_processes_without_redis_divide_the_quota():
    assert SimulatedServer().serve(250, rpm=6000, shares=4) == pytest.approx(10.3, abs=0.2)


@pytest.mark.parametrize(
    ("quota", "rate", "seconds", "server"),
    [
        (lambda: TokenBucket(100), 100, 20, {}),
        (lambda: TokenBucket(100, burst=5), 100, 20, {"hints": False}),
        (lambda: TokenBucket(100), 100, 20, {"latency": 2}),
        (lambda: TokenBucket(30), 30, 180, {"latency": 2, "sigma": 0.3}),
        (lambda: TokenBucket(10), 10, 60, {"latency": 2}),
        (lambda: TokenBucket(10, burst=600), 10, 120, {}),
        (lambda: FixedWindows(100, 1), 100, 20, {}),
        (lambda: FixedWindows(50, 5), 50, 30, {"hints": False}),
        (lambda: FixedWindows(10, 60), 10, 180, {"latency": 2}),
    ],
)
def test_an_unnamed_quota_is_found(quota, rate, seconds, server):
    server = SimulatedServer(quota=quota(), **server)
    assert share_used(server, rate, seconds) >= 0.9
    assert server.refused_share < 0.05


def test_a_named_quota_that_is_too_high_is_corrected():
    server = SimulatedServer(quota=TokenBucket(50))
    assert share_used(server, 50, 20, rpm=12_000) >= 0.9
    assert server.refused_share < 0.05


def test_refusals_that_no_rate_avoids_do_not_choke_the_run():
    server = SimulatedServer(quota=TokenBucket(50), random_refusals=0.15)
    assert share_used(server, 50, 40) >= 0.6


@pytest.mark.parametrize(
    ("server", "seconds_to_recover"),
    [({}, 2), ({"hints": False}, 6), ({"outage_error": Unreachable("Restarting.")}, 6)],
)
def test_after_an_outage_the_full_rate_is_back(server, seconds_to_recover):
    server = SimulatedServer(quota=TokenBucket(100), outage=(5, 45), **server)
    server.serve(1500)
    assert server.rate(45 + seconds_to_recover, 48 + seconds_to_recover) >= 90
    assert server.refused < 60


@pytest.mark.parametrize(
    ("error", "start", "seconds"),
    [(Unreachable("No."), 0, 3), (Fault("502"), 0, 15), (Fault("502"), 2, 310), (None, 2, 910)],
)
def test_an_outage_without_end_stops_the_run(error, start, seconds):
    server = SimulatedServer(outage=(start, start + seconds), outage_error=error, hints=False)
    with pytest.raises(JudgeStopped):
        server.serve(200, rpm=3000)


def test_a_long_tail_costs_no_more_than_in_a_bare_loop():
    server = SimulatedServer(latency=2, sigma=1)
    seconds = server.serve(6000)
    lanes = [0.0] * server.most_in_flight
    for latency in server.latencies:
        heapq.heapreplace(lanes, lanes[0] + latency)
    assert seconds <= 1.15 * max(lanes)


def test_a_server_that_queues_is_kept_busy_but_not_buried():
    server = SimulatedServer(latency=1, slots=16)
    assert server.serve(2500) < 2500 / 16 * 1.02
    assert max(server.latencies[-500:]) < 20


def test_a_server_too_slow_for_its_queue_loses_no_row():
    server = SimulatedServer(latency=10, slots=1)
    assert server.serve(150) < 1500 * 1.1


def test_a_judge_that_is_slow_by_nature_is_not_taken_for_a_queue():
    assert SimulatedServer(latency=20).serve(1000, timeout=30) < 130


def test_the_oldest_request_goes_first():
    async def finishing_order():
        model = HostedModel(JudgeConfig("openai:m", rpm=600), SimulatedServer(), None)
        order = []

        async def ask_twice(ticket):
            for _ in range(2):
                await model.ask(REQUEST, ticket, lambda *spent: None)
            order.append((ticket, asyncio.get_running_loop().time() - 1000))

        await asyncio.gather(*map(ask_twice, range(50)))
        return order

    order = run_virtually(finishing_order())
    assert [ticket for ticket, _ in order] == list(range(50))
    assert order[0][1] < 1
