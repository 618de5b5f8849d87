"""A cap in dollars. The most that a call can cost is set aside before it is sent."""

import asyncio
import uuid
from contextlib import suppress

from .config import JudgeConfig
from .shared import SharedState

SYNC_SECONDS = 1.0
PATIENCE = 60.0  # for what other workers have set aside: a killed one never gives it back

# Each process writes its own totals, so a repeated command or a restarted Redis does no harm.
SYNC = """
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2] .. ' ' .. ARGV[3])
redis.call('EXPIRE', KEYS[1], 30 * 86400)
return redis.call('HGETALL', KEYS[1])
"""


class Budget:
    def __init__(self, config: JudgeConfig, shared: SharedState | None) -> None:
        self.cap, self._shares, self._shared = config.budget or 0.0, config.shares, shared
        self._key = f"rubricbeam:1:budget:{config.launch or uuid.uuid4().hex}"
        self._name = uuid.uuid4().hex.encode()
        self._spent = self._reserved = 0.0
        self._calls = 0
        self._others: dict[bytes, tuple[float, float]] = {}  # spent, reserved
        self._own_cap = self.cap / self._shares  # holds without Redis
        self._settled = asyncio.Event()
        self._syncing = asyncio.Lock()
        # An idle process must also know what is left, should Redis go away.
        self._heartbeat = asyncio.create_task(self._keep_in_sync()) if shared else None

    async def reserve(self, dollars: float) -> bool:
        """False once the cost cannot fit, even when the calls in flight have settled."""
        clock = asyncio.get_running_loop().time
        give_up_at = clock() + PATIENCE
        while True:
            self._settled.clear()
            self._reserved += dollars  # announced before looking, so two cannot take the same room
            together = await self._sync()
            others = list(self._others.values()) if together else []
            cap = self.cap if together else self._own_cap
            left = cap - self._spent - sum(spent for spent, _ in others)
            if self._reserved + sum(reserved for _, reserved in others) <= left:
                self._calls += 1
                return True
            self._reserved -= dollars
            await self._sync()
            if dollars > left or (not self._calls and (not together or clock() > give_up_at)):
                return False
            with suppress(TimeoutError):
                async with asyncio.timeout(SYNC_SECONDS / 4):
                    await self._settled.wait()

    def settle(self, reserved: float, spent: float) -> None:
        self._calls -= 1
        self._reserved -= reserved
        self._spent += spent
        self._settled.set()

    async def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
            await self._sync()

    async def _sync(self) -> bool:
        """Says whether Redis answered."""
        if not self._shared:
            return False
        async with self._syncing:  # older totals must not overtake newer ones
            totals = (self._spent, self._reserved)
            flat = await self._shared.run("EVAL", SYNC, 1, self._key, self._name, *totals)
        if flat is None:
            return False
        for name, text in zip(flat[::2], flat[1::2], strict=True):
            spent, reserved = map(float, text.split())
            self._others[name] = (spent, reserved)
        del self._others[self._name]
        left = self.cap - sum(totals) - sum(map(sum, self._others.values()))
        self._own_cap = sum(totals) + min(left, left / self._shares)
        return True

    async def _keep_in_sync(self) -> None:
        while True:
            await self._sync()
            await asyncio.sleep(SYNC_SECONDS)
