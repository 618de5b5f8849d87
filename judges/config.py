"""Which judge to call, and within what limits: plain configuration that may enter the graph."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from ..core import prompts
from ..core.errors import UsageError, suggestion
from . import keys

DEFAULT_GEMINI_MODEL = "gemini-3.8-flash"
BACKENDS = ("gemini", "vertex", "openai", "local")
THINKING_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
SERVICE_TIERS = ("standard", "flex")
FRAME_PROMPTS = ("checklist.txt", "checklist_material.txt", "checklist_reply.txt")
EXTRA_MODULES = {"redis": "redis", "gcp": "google.cloud.secretmanager", "video": "av"}
# London and Zürich are in Europe, but their data may not be meant for the EU.
OUTSIDE_THE_EU = ("europe-west2", "europe-west6")
PLAIN_PATH = re.compile(r"(/(api|openai|v\d(beta)?))*")


@dataclass(frozen=True)
class JudgeConfig:
    spec: str = "local"  # gemini[:MODEL], vertex[:MODEL], openai:MODEL or local[:MODEL or path]
    url: str | None = None
    project: str | None = None
    location: str | None = None
    secret: str | None = None  # names the key in Secret Manager
    rpm: float | None = None
    tpm: float | None = None
    budget: float | None = None  # USD for this launch
    input_price: float | None = None  # USD a million tokens
    output_price: float | None = None
    thinking_level: str | None = None
    service_tier: str | None = None
    timeout: float | None = None  # seconds an attempt; by default `deadline`
    cache: str | None = None  # a file (by default in the user's cache folder), redis://... or none
    cache_secret: str | None = None  # names Redis's password, or its whole URL, in Secret Manager
    launch: str = ""  # processes with the same id share one budget
    shares: int = 1  # processes that divide the limits whenever Redis does not
    key_handle: str | None = None  # from `keys.remember`
    explain_all: bool = False  # the embedded judge gives reasons for what passes, too
    is_shown_video: bool = False
    function: Callable[[Any], Any] | None = field(default=None, compare=False)  # is the model

    def __post_init__(self) -> None:
        for name in ("thinking_level", "service_tier"):
            object.__setattr__(self, name, (getattr(self, name) or "").lower() or None)
        if not self.function:
            _check_choice("judge", self.backend, BACKENDS)
        _check_choice("thinking level", self.thinking_level, THINKING_LEVELS)
        _check_choice("service tier", self.service_tier, SERVICE_TIERS)
        if self.backend == "openai" and not self.model:
            raise UsageError("Name the model to call: openai:MODEL.")
        for name in ("rpm", "tpm", "budget", "timeout", "shares"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} must be above 0, not {value}.")
        prices = [price for price in (self.input_price, self.output_price) if price is not None]
        if len(prices) == 1 or not all(0 <= price < math.inf for price in prices):
            raise UsageError("Give both input_price and output_price, in USD a million tokens.")
        if self.url and self.embedded:
            raise UsageError("A judge URL needs a judge that it serves, such as openai:MODEL.")
        if self.url and not _is_web_address(self.url):
            raise UsageError("The judge URL must look like http://HOST:PORT/v1 or https://HOST/v1.")
        if self.cache and "://" in self.cache and not self.uses_redis:
            raise UsageError("The cache must be a local file, redis://..., rediss://... or none.")
        if self.cache_secret and not self.uses_redis:
            raise UsageError("cache_secret holds Redis's password: it needs a redis:// cache.")
        for secret in filter(None, (self.secret, self.cache_secret)):
            keys.secret_version(secret, self.project)

    @property
    def backend(self) -> str:
        return self.spec.partition(":")[0].lower()

    @property
    def model(self) -> str:
        """Empty for the embedded judge's default."""
        default = DEFAULT_GEMINI_MODEL if self.backend in ("gemini", "vertex") else ""
        return self.spec.partition(":")[2] or default

    @property
    def embedded(self) -> bool:
        return self.backend == "local"

    @property
    def sees_media(self) -> bool:
        return not self.embedded

    @property
    def uses_redis(self) -> bool:
        return (self.cache or "").startswith(("redis://", "rediss://"))

    @property
    def deadline(self) -> float:
        """Seconds an attempt may take. Calls on the flex tier queue for many minutes."""
        return self.timeout or (1200 if self.service_tier == "flex" else 300)

    @property
    def endpoint(self) -> str:
        """Where calls go, without any password or query: fit for cache keys."""
        address = self.url or os.environ.get(f"GOOGLE_{self.backend.upper()}_BASE_URL")  # the SDK's
        if not address:
            return self.backend
        url = urlsplit(address)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"

    @property
    def server(self) -> str:
        """The endpoint as it may be stored. Some gateways take their key in the path."""
        url = urlsplit(self.endpoint)
        if not url.netloc:
            return f"{self.backend}'s own service"
        is_plain = PLAIN_PATH.fullmatch(url.path)
        path = url.path if is_plain else f"/(path {prompts.digest(url.path)})"
        return f"{url.scheme}://{url.netloc}{path}"

    @property
    def signature(self) -> str:
        """What moves a score."""
        if self.embedded:
            from . import embedded

            return embedded.signature(self.model or None, self.explain_all)
        thinking = f"|thinking:{self.thinking_level}" if self.thinking_level else ""
        frame = prompts.digest(*map(prompts.load, FRAME_PROMPTS))
        return f"{self.backend}:{self.model}{thinking}|frame:{frame}"

    @property
    def extras(self) -> tuple[str, ...]:
        """Of the package, that a worker must install."""
        needed = {"redis": self.uses_redis, "gcp": self.secret or self.cache_secret}
        needed["video"] = self.is_shown_video and self.backend == "openai"  # which takes frames
        return tuple(extra for extra, is_needed in needed.items() if is_needed)

    def check_ready(self) -> None:
        """Before a local run, without the network: raise UsageError for what is missing."""
        for extra in self.extras:
            if not _installed(EXTRA_MODULES[extra]):
                raise UsageError(f"This run's judge needs: pip install 'rubricbeam[{extra}]'")
        if self.embedded:
            from . import embedded

            embedded.check_ready(self.model or None)
            return
        if not (self.secret or self.function):
            keys.judge_key(self)
        self.check_price()

    def check_price(self) -> None:
        """Raise UsageError for a budget that could not be kept."""
        from .prices import Prices

        if self.budget and not self.embedded:
            Prices(self).require(self.model)


def vertex_location(region: str) -> str:
    """The location that serves Gemini and keeps a job's data in its region's jurisdiction."""
    if region in ("global", "us", "eu"):
        return region
    if region.startswith("us-"):
        return "us"
    if region.startswith("europe-") and region not in OUTSIDE_THE_EU:
        return "eu"
    raise UsageError(
        f"Gemini is not served from {region}. "
        "Say where the data may go: --judge_location global, us or eu."
    )


def _check_choice(what: str, value: str | None, known: tuple[str, ...]) -> None:
    if value is not None and value not in known:
        hint = suggestion(value, known)
        raise UsageError(f"Unknown {what} '{value}'.{hint} Choose from {', '.join(known)}.")


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent is missing too
        return False
