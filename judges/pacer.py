"""When each call may go: oldest first, within the concurrency, the rate and the named quota."""

import asyncio
import heapq
import itertools
from collections.abc import Awaitable, Callable

from .backend import JudgeStopped
from .concurrency import Concurrency
from .config import JudgeConfig
from .quota import Quota
from .rate import Rate, Send

TIMER_GRAIN = 0.002
BURST = 16  # calls that go before replies are read, since one may be a refusal

Turn = asyncio.Future[Send]
Reserve = Callable[[], Awaitable[None]]


class Pacer:
    def __init__(self, config: JudgeConfig, quota: Quota) -> None:
        self.concurrency = Concurrency(config.deadline, config.rpm)
        self.throttled_seconds = 0.0  # only the head of the line adds to it, so it is wall time
        self._rate, self._quota = Rate(), quota
        self._loop = asyncio.get_running_loop()
        self._in_flight = 0
        self._line: list[tuple[int, int, Turn, int, Reserve | None]] = []
        self._arrivals, self._admissions = itertools.count(), itertools.count(1)
        self._usher: asyncio.Task[None] | None = None
        self._head: Turn | None = None
        self._nap: asyncio.Future[None] | None = None
        self._wants_room = False
        self._stopped: str | None = None

    async def admit(self, ticket: int, tokens: int, reserve: Reserve | None = None) -> Send:
        """Wait for the call's turn, low tickets first. `finish` must follow."""
        turn: Turn = self._loop.create_future()
        heapq.heappush(self._line, (ticket, next(self._arrivals), turn, tokens, reserve))
        self._usher = self._usher or self._loop.create_task(self._admit_line())
        try:
            return await turn
        except asyncio.CancelledError:
            self._withdraw(turn)
            raise

    def finish(self, send: Send, timed: bool) -> None:
        """`timed` says that the call's duration tells how busy the server is."""
        if timed:
            self.concurrency.finish(send.at, self._loop.time(), self._in_flight)
        self._in_flight -= 1
        if self._wants_room:
            self._wake()

    def refuse(self, send: Send, hint: float | None) -> None:
        self._rate.refuse(send, self._loop.time(), hint)

    def stop(self, reason: str) -> None:
        """Send everyone who waits away."""
        self._stopped = reason
        self._wake()

    async def _admit_line(self) -> None:
        """One task admits all who may go. Waking each other in turn, calls cost a fifth more."""
        while self._line:
            _, _, turn, tokens, reserve = heapq.heappop(self._line)
            if turn.cancelled():
                continue
            self._head = turn
            try:
                held = await self._wait_for_room_and_rate()
                if reserve:
                    await reserve()
                if wait := await self._quota.book(tokens):
                    await self._sleep(wait, throttled=True)
            except Exception as error:
                if not turn.cancelled():
                    turn.set_exception(error)
            else:
                if not turn.cancelled():
                    self._in_flight += 1
                    turn.set_result(self._rate.send(self._loop.time(), held))
            if not next(self._admissions) % BURST:
                await asyncio.sleep(0)
        self._head = self._usher = None

    def _withdraw(self, turn: Turn) -> None:
        if not turn.cancelled():  # its turn had come already
            if not turn.exception():
                self.finish(turn.result(), timed=False)
        elif self._usher and turn is self._head:  # nothing more may be reserved for it
            self._usher.cancel()
            self._usher = self._loop.create_task(self._admit_line())

    async def _wait_for_room_and_rate(self) -> bool:
        """Says whether it was the rate that held the call back."""
        rate, held = self._rate, False
        while not self._stopped:
            wait = rate.next_at - self._loop.time()
            if self._in_flight >= self.concurrency.limit:
                await self._sleep(None)
            elif wait > TIMER_GRAIN:
                await self._sleep(wait, throttled=rate.found)
                held = True
            else:
                return held or wait > 0
        raise JudgeStopped(self._stopped)

    async def _sleep(self, seconds: float | None, throttled: bool = False) -> None:
        """For None, until a call ends."""
        began, self._wants_room = self._loop.time(), seconds is None
        self._nap = self._loop.create_future()
        timer = None if seconds is None else self._loop.call_later(seconds, self._wake)
        try:
            await self._nap
        finally:
            self._wants_room = False
            self.throttled_seconds += throttled * (self._loop.time() - began)
            if timer:
                timer.cancel()
        if self._stopped:
            raise JudgeStopped(self._stopped)

    def _wake(self) -> None:
        if self._nap and not self._nap.done():
            self._nap.set_result(None)
