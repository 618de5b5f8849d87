"""A real scheduler, worker processes that share nothing but the folder, and a real Redis."""

import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis
from distributed import LocalCluster
from fake_cloud import figures
from fake_quotas import TokenBucket
from running import (
    judged_by,
    read_jsonl,
    results_of,
    rubricbeam,
    sample_rows,
    summary_of,
    write_jsonl,
)

LOOPBACK = "127.0.0.1"
ROWS = [row | {"pier": f"pier {n % 3}", "day": n // 4} for n, row in enumerate(sample_rows(1500))]


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """`workers` are two processes, each with a key of its own, by which the judge knows it."""
    quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with (
        LocalCluster(n_workers=0, host=LOOPBACK, scheduler_kwargs=quiet) as cluster,
        ExitStack() as stack,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads=1"]
        processes = {}

        def with_two_workers():
            for key in ("first", "second"):
                if key not in processes or processes[key].poll() is not None:
                    place = {
                        "cwd": tmp_path_factory.mktemp(key),
                        "env": os.environ | {"RUBRICBEAM_JUDGE_KEY": key},
                    }
                    processes[key] = stack.enter_context(running(*command, **place))
            cluster.wait_for_workers(2, timeout=120)
            return ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]

        yield with_two_workers, processes


@pytest.fixture
def on_dask(cluster):
    return cluster[0]()


@pytest.fixture
def redis_url(redis_program):
    with socket.create_server((LOOPBACK, 0)) as listener:
        port = listener.getsockname()[1]
    with running(redis_program, "--bind", LOOPBACK, "--port", str(port), "--save", ""):
        for _ in range(600):
            with socket.socket() as probe:
                if not probe.connect_ex((LOOPBACK, port)):
                    break
            time.sleep(0.05)
        yield f"redis://{LOOPBACK}:{port}"


def worker_of(call):
    return call.headers["Authorization"].removeprefix("Bearer ")


def test_sums_over_many_files_slices_and_clusters_equal_the_local_ones(on_dask):
    files = [write_jsonl(f"{n}.jsonl", ROWS[n * 30 : n * 30 + 30]) for n in range(10)]
    command = ["evaluate", *files, "--candidates=old,new", "--metrics=bleu,exact_match"]
    command += ["--slice_by=pier", "--cluster_by=day", "--require=bleu>=0.99"]
    assert rubricbeam(*command, "--output=here").status == 1
    ended = rubricbeam(*command, "--output=there", *on_dask)
    assert ended.status == 1, ended.err
    assert results_of("there") == results_of("here")
    assert figures(summary_of("there")) == figures(summary_of("here"))


def test_without_redis_each_worker_keeps_to_its_share(on_dask, fake):
    fake.quota, fake.respond = TokenBucket(200, burst=100), lambda call: call.text.upper()
    command = ["infer", write_jsonl("rows.jsonl", ROWS[:512]), "--output=out.jsonl", "--rpm=12000"]
    ended = rubricbeam(*command, *judged_by(fake, option="--model"), *on_dask)
    assert (ended.status, "Wrote 512 rows" in ended.out) == (0, True), ended.err
    assert [row["response"] for row in read_jsonl("out.jsonl")] == [
        r["prompt"].upper() for r in ROWS[:512]
    ]
    assert (fake.refused, len(fake.calls)) == (0, 512)
    assert set(map(worker_of, fake.calls)) == {"first", "second"}
    assert not Path("out.jsonl.parts").exists()


def test_what_a_worker_lacks_is_said_before_the_folder_is_made(on_dask):
    command = ["evaluate", write_jsonl("rows.jsonl", ROWS[:2]), "--output=run", *on_dask]
    ended = rubricbeam(*command, "--judge=gemini")
    assert (ended.status, "On a Dask worker" in ended.err, Path("run").exists()) == (2, True, False)


def killed_half_way(cluster, fake, redis_url, rows, rate):
    command = ["evaluate", write_jsonl("rows.jsonl", ROWS[:rows]), "--metrics=general_quality,bleu"]
    command += ["--candidates=old,new", "--samples=1", "--slice_by=pier", *judged_by(fake)]
    assert rubricbeam(*command, "--output=here", "--cache=none").status == 0
    needed, victim = len(fake.calls), cluster[1]["second"]
    fake.calls.clear()
    fake.quota, fake.latency = TokenBucket(rate), 0.05
    fake.fault = lambda call: victim.kill() if len(fake.calls) >= needed // 2 else None

    limits = [f"--cache={redis_url}", f"--rpm={rate * 60}"]
    ended = rubricbeam(*command, "--output=there", *limits, *cluster[0]())
    assert (ended.status, victim.wait(5)) == (0, -9), ended.err
    assert results_of("there") == results_of("here")
    assert figures(summary_of("there")) == figures(summary_of("here"))
    assert (
        min(Counter(map(worker_of, fake.calls))[key] for key in ("first", "second")) > needed / 10
    )
    assert fake.refused == 0
    assert needed <= len(fake.calls) < needed + rate  # only calls in flight were paid for twice
    assert redis.Redis.from_url(redis_url).dbsize() >= needed


def test_a_worker_killed_half_way_loses_and_doubles_nothing(on_dask, cluster, fake, redis_url):
    killed_half_way(cluster, fake, redis_url, rows=300, rate=200)


@pytest.mark.slow
def test_workers_fill_one_quota_through_a_death(on_dask, cluster, fake, redis_url):
    killed_half_way(cluster, fake, redis_url, rows=1500, rate=100)
    rate = len(fake.calls) / (fake.calls[-1].at - fake.calls[0].at)
    print(f"{len(fake.calls)} calls at {rate:.1f} a second")
    assert 90 <= rate <= 100


@pytest.mark.slow
def test_without_an_address_the_workers_start_on_this_machine():
    command = ["evaluate", write_jsonl("rows.jsonl", ROWS), "--metrics=bleu"]
    rubricbeam(*command, "--output=here")
    subprocess.run(
        [sys.executable, "-m", "rubricbeam", *command, "--output=there", "--runner=DaskRunner"],
        check=True,
    )
    assert results_of("there") == results_of("here")
