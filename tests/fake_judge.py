"""A judge on loopback that speaks OpenAI's and Gemini's protocols, so that the real clients run.

with FakeJudge(choose=lambda call, question, choices: "yes") as fake:
    answers = fake.run(lambda judge: judge.check(checklist))
"""

import asyncio
import math
import random
import socket
import threading
import time
import zlib
from dataclasses import dataclass, field

import orjson
from aiohttp import web
from fake_answers import choose_by_content, embed_by_words, fitting
from fake_protocols import Call, completion_body, embeddings_body, tokens_in

FAULTS = ("500", "reset", "cut", "wrong_json")
SPECS = {
    "openai": "openai:fake-model",
    "gemini": "gemini:fake-model",
    "vertex": "vertex:fake-model",
}


@dataclass
class FakeJudge:
    """Every setting may be changed while it runs. A hook that returns None gets the default."""

    choose: object = None  # (call, question text, choices): a choice, or a dict of answer fields
    generate: object = None  # (call): the JSON value
    respond: object = None  # (call): a text, or {"name", "arguments"} for a tool call
    embed: object = None  # (text): a vector
    # (call): a name in FAULTS, "blocked", "refusal", "too_long", "hang", an HTTP status,
    # (status, JSON body[, headers]), or {"text": the reply's raw text}
    fault: object = None
    fault_rate: float = 0.0  # the share of calls that get one of FAULTS
    latency: object = 0.0  # seconds, or (call): seconds
    quota: object = None  # of requests: a TokenBucket or FixedWindows
    token_quota: object = None
    outage: tuple = (0.0, 0.0)  # from and until, in seconds since the first call: all get 429
    hints: bool = True  # whether a 429 says when to come back
    version: str = ""  # by default the model's name
    key: str | None = None  # when set, any other key gets 401
    port: int = 0
    record: bool = True
    calls: list = field(default_factory=list)  # all but those refused with 429
    refused: int = 0
    admitted_at: list = field(default_factory=list)
    in_flight: int = 0
    most_in_flight: int = 0

    def __enter__(self):
        self._random, self._started = random.Random(0), None
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._loop, self._done = asyncio.new_event_loop(), asyncio.Event()
        serving = self._serve(listener)
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[serving])
        self._thread.daemon = True
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._done.set)
        self._thread.join()
        self._loop.close()

    def config(self, protocol="openai", **overrides):
        """A judge that calls this server, by default without a cache."""
        from rubricbeam.judges.config import JudgeConfig

        place = {"project": "fake-project", "location": "us"} if protocol == "vertex" else {}
        defaults = {"spec": SPECS[protocol], "url": self.url, "cache": "none", **place}
        return JudgeConfig(**defaults | overrides)

    def run(self, work, protocol="openai", **overrides):
        """The value of `await work(judge)`. The closed session stays in `self.session`."""
        from rubricbeam.core.judge import Usage
        from rubricbeam.judges.session import Session

        async def in_session():
            self.session = session = await Session.open(self.config(protocol, **overrides))
            try:
                return await work(session.judge(Usage()))
            finally:
                await session.close()

        return asyncio.run(in_session())

    async def _serve(self, listener):
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._done.wait()
        await runner.cleanup()

    async def _handle(self, request):
        if request.path == "/stats":
            counts = ("refused", "admitted_at", "most_in_flight")
            return _json({name: getattr(self, name) for name in counts})
        raw = await request.content.read()
        self._started = self._started or time.monotonic()
        protocol = "gemini" if ":" in request.path else "openai"
        now = time.monotonic() - self._started
        call = Call(protocol, request.path, request.headers, orjson.loads(raw), now)
        if (wait := self._refusal(call)) is not None:
            self.refused += 1
            return self._throttle(call, math.ceil(wait))
        self.admitted_at.append(now)
        if self.record:
            self.calls.append(call)
        sent_key = request.headers.get("x-goog-api-key") or request.headers.get("Authorization", "")
        if self.key and sent_key.removeprefix("Bearer ") != self.key:
            return _error(401, f"Incorrect API key provided: {sent_key}")
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.latency(call) if callable(self.latency) else self.latency)
            return await self._answer(call, request)
        finally:
            self.in_flight -= 1

    def _refusal(self, call):
        if self.outage[0] <= call.at < self.outage[1]:
            return self.outage[1] - call.at
        wait = self.quota and self.quota.refusal(call.at)
        return wait or (
            self.token_quota and self.token_quota.refusal(call.at, tokens_in(call.text))
        )

    def _throttle(self, call, seconds):
        error, headers = {"code": 429, "message": "Rate limit reached."}, {}
        if self.hints and call.protocol == "openai":
            headers = {"Retry-After": str(seconds)}
        elif self.hints:
            kind = "type.googleapis.com/google.rpc.RetryInfo"
            error["details"] = [{"@type": kind, "retryDelay": f"{seconds}s"}]
        return _json({"error": error}, 429, headers)

    async def _answer(self, call, request):
        fault = self.fault and self.fault(call)
        if not fault and self._random.random() < self.fault_rate:
            fault = self._random.choice(FAULTS)
        match fault:
            case "500" | int():
                return _error(int(fault), f"Error {fault}.")
            case (status, body, *headers):
                return _json(body, status, *headers)
            case "too_long":
                return _error(400, "The input token count exceeds the maximum context length.")
            case "reset":
                request.transport.abort()
                return web.Response()
            case "hang":
                await self._done.wait()
            case "wrong_json":
                return self._completion(call, '{"unasked": []}')
            case "refusal":
                return self._completion(call, "Sorry, I can't help with that.")
            case "blocked":
                return self._completion(call, "", "blocked")
            case {"text": text}:
                return self._completion(call, text)
        if call.texts:
            return self._embeddings(call)
        reply = self._reply(call)
        if isinstance(reply, str) and (
            fault == "cut" or tokens_in(reply) > (call.max_tokens or 1e9)
        ):
            return self._completion(call, reply[: 4 * (call.max_tokens or 3)], "cut")
        return self._completion(call, reply)

    def _reply(self, call):
        if call.schema is None:
            reply = self.respond and self.respond(call)
            return f"Response {zlib.crc32(call.text.encode()):08x}." if reply is None else reply
        if call.questions:
            value = {id: self._verdict(call, id) for id in call.schema["properties"]}
        else:
            value = self.generate and self.generate(call)
        return orjson.dumps(fitting(call.schema, call.text) if value is None else value).decode()

    def _verdict(self, call, id):
        fields = call.schema["properties"][id]["properties"]
        asked = (call, call.questions[id], fields["choice"]["enum"])
        chosen = self.choose and self.choose(*asked)
        if not isinstance(chosen, dict):
            chosen = {"choice": choose_by_content(*asked) if chosen is None else chosen}
        return dict.fromkeys(fields) | {"reasoning": f"It looks like {chosen['choice']}."} | chosen

    def _completion(self, call, reply, ending="stop"):
        return _json(completion_body(call, reply, self.version or call.model, ending))

    def _embeddings(self, call):
        vectors = [(self.embed or embed_by_words)(text) for text in call.texts]
        return _json(embeddings_body(call, vectors, self.version or call.model))


def _json(body, status=200, headers=None):
    body = orjson.dumps(body)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def _error(status, message):
    return _json({"error": {"code": status, "message": message}}, status)
