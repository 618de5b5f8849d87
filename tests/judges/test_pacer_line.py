"""The order in which calls go, and what a call that leaves the line gives back."""

import asyncio

import pytest

from rubricbeam.judges.backend import JudgeStopped
from rubricbeam.judges.config import JudgeConfig
from rubricbeam.judges.pacer import Pacer
from rubricbeam.judges.quota import Quota


def with_room_for_one(scenario):
    async def run():
        config = JudgeConfig("openai:m")
        pacer = Pacer(config, Quota(config))
        pacer.concurrency.limit = 1
        async with asyncio.timeout(10):
            return await scenario(pacer)

    return asyncio.run(run())


def test_low_tickets_go_first():
    async def scenario(pacer):
        order = []

        async def call(ticket):
            send = await pacer.admit(ticket, 0)
            order.append(ticket)
            pacer.finish(send, timed=False)

        await asyncio.gather(*map(call, (3, 1, 2, 0)))
        return order

    assert with_room_for_one(scenario) == [0, 1, 2, 3]


@pytest.mark.parametrize("steps", range(1, 6))
def test_a_call_that_is_cancelled_at_any_moment_frees_its_place(steps):
    async def scenario(pacer):
        async def call():
            pacer.finish(await pacer.admit(0, 0, lambda: asyncio.sleep(0)), timed=False)

        first = asyncio.create_task(call())
        second = asyncio.create_task(pacer.admit(1, 0))
        for _ in range(steps):
            await asyncio.sleep(0)
        first.cancel()
        await second
        return pacer._in_flight

    assert with_room_for_one(scenario) == 1


def test_a_cancelled_call_stops_waiting_for_its_budget():
    async def scenario(pacer):
        waiting, never = asyncio.Event(), asyncio.get_running_loop().create_future()

        async def reserve():
            waiting.set()
            await never

        first = asyncio.create_task(pacer.admit(0, 0, reserve))
        second = asyncio.create_task(pacer.admit(1, 0))
        await waiting.wait()
        first.cancel()
        return (await second).number, never.cancelled()

    assert with_room_for_one(scenario) == (0, True)


def test_a_stop_sends_everyone_away():
    async def scenario(pacer):
        await pacer.admit(0, 0)
        line = asyncio.gather(*(pacer.admit(n, 0) for n in (1, 2, 3)), return_exceptions=True)
        await asyncio.sleep(0.01)
        pacer.stop("No key.")
        return await line

    assert [type(each) for each in with_room_for_one(scenario)] == [JudgeStopped] * 3
