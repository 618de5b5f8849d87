"""Telling one row's trouble from the whole judge's, so that 200,000 rows do not each fail alike."""

import asyncio
from collections import Counter

from .backend import JudgeStopped
from .config import JudgeConfig
from .framing import Prompt
from .wire import Rejected, Throttled, Unreachable

MANY_REQUESTS = 16
# Seconds without any answer before the run stops:
ABSENT_AT_START = 1.0
BROKEN_AT_START = 8.0
BROKEN_LATER = 300.0  # enough for a server to restart
THROTTLED = 900.0


class Health:
    def __init__(self, config: JudgeConfig) -> None:
        self._server, self._deadline = config.server, config.deadline
        self._clock = asyncio.get_running_loop().time
        self._accepted: set[tuple[str, ...]] = set()
        self._rejections: Counter[tuple[str, ...]] = Counter()
        self._failing: set[int] = set()  # tickets, since the last answer
        self._failing_since: float | None = None
        self._refused_since: float | None = None

    def answered(self, prompt: Prompt) -> None:
        self._accepted.add(_kind(prompt))
        self._failing.clear()
        self._failing_since = self._refused_since = None

    def refused(self, refusal: Throttled) -> None:
        self._refused_since = self._refused_since or self._clock()
        if self._clock() - self._refused_since > THROTTLED:
            minutes = f"{THROTTLED / 60:g} minutes"
            raise JudgeStopped(f"The judge has refused every call for {minutes}. {refusal}")

    def is_outage(self, ticket: int, fault: Exception, timed_out: bool) -> bool:
        """Whether all calls fail, so that this one should wait and not use up its attempts."""
        self._failing.add(ticket)
        self._failing_since = self._failing_since or self._clock()
        absent = isinstance(fault, Unreachable)
        if not absent and len(self._failing) < MANY_REQUESTS:
            return False
        patience = ABSENT_AT_START if absent else BROKEN_AT_START
        if self._accepted:
            # After timeouts, a server's queue must drain before fewer calls can get through.
            patience = BROKEN_LATER + 2 * self._deadline * timed_out
        if self._clock() - self._failing_since > patience:
            raise JudgeStopped(f"The judge at {self._server} does not answer. {fault}")
        return True

    def rejected(self, prompt: Prompt, rejection: Rejected) -> None:
        """A kind of request that is rejected again and again, and never accepted, is misset."""
        kind = _kind(prompt)
        self._rejections[kind] += 1
        if kind not in self._accepted and self._rejections[kind] >= MANY_REQUESTS:
            raise JudgeStopped(f"The judge rejects these requests. {rejection}")


def _kind(prompt: Prompt) -> tuple[str, ...]:
    return prompt.model, *(name for name in prompt.options if name != "max_output_tokens")
