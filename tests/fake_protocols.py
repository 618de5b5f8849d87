"""OpenAI's and Gemini's protocols as a server sees them: what a call asks, and a reply's body."""

import base64
import math
import re
from dataclasses import dataclass
from functools import cached_property

import orjson

QUESTION = re.compile(r'<question id="(q\d+)"[^>]*>\n(.*?)\n</question>', re.DOTALL)


@dataclass
class Call:
    protocol: str  # openai or gemini
    path: str
    headers: dict
    body: dict
    at: float = 0.0  # seconds since the first call

    @property
    def model(self):
        return self.body["model"] if self.protocol == "openai" else re.split("[/:]", self.path)[-2]

    @property
    def schema(self):
        if self.protocol == "openai":
            return self.body.get("response_format", {}).get("json_schema", {}).get("schema")
        return self.body.get("generationConfig", {}).get("responseJsonSchema")

    @cached_property
    def parts(self):
        body = self.body
        if self.protocol == "openai":
            contents = [message.get("content") or [] for message in body.get("messages", [])]
            listed = ([{"text": c}] if isinstance(c, str) else c for c in contents)
            return [part for parts in listed for part in parts]
        contents = [body.get("systemInstruction", {}), *body.get("contents", [])]
        return [part for content in contents for part in content.get("parts", [])]

    @cached_property
    def texts(self):
        """What is to be embedded."""
        body = self.body
        if "instances" in body:
            return [instance["content"] for instance in body["instances"]]
        requests = body.get("requests") or ([body] if "content" in body else [])
        return body.get("input") or [request["content"]["parts"][0]["text"] for request in requests]

    @cached_property
    def text(self):
        """The whole prompt."""
        return "\n".join(self.texts or [part["text"] for part in self.parts if "text" in part])

    @property
    def media(self):
        """Each attachment as (MIME type, bytes)."""
        found = []
        for part in self.parts:
            if "image_url" in part:
                found.append(part["image_url"]["url"].removeprefix("data:").split(";base64,"))
            elif blob := part.get("inlineData"):
                found.append((blob.get("mimeType") or blob["mime_type"], blob["data"]))
        return [(mime_type, base64.urlsafe_b64decode(data)) for mime_type, data in found]

    @cached_property
    def questions(self):
        """A checklist's question texts by id; empty for any other request."""
        return dict(QUESTION.findall(self.text))

    @property
    def max_tokens(self):
        capped = self.body.get("generationConfig", {}).get("maxOutputTokens")
        return capped or self.body.get("max_tokens") or self.body.get("max_completion_tokens")


def completion_body(call, reply, version, ending):
    tool = reply if isinstance(reply, dict) else None
    read, written = tokens_in(call.text), tokens_in(str(reply))
    if call.protocol == "openai":
        message = {"role": "assistant", "content": None if tool else reply}
        if tool:
            function = {**tool, "arguments": orjson.dumps(tool["arguments"]).decode()}
            message["tool_calls"] = [{"id": "c1", "type": "function", "function": function}]
        reason = {"stop": "stop", "cut": "length", "blocked": "content_filter"}[ending]
        usage = {"prompt_tokens": read, "completion_tokens": written}
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        return {"model": version, "choices": choices, "usage": usage}
    part = {"text": reply}
    if tool:
        part = {"functionCall": {"name": tool["name"], "args": tool["arguments"]}}
    reason = {"stop": "STOP", "cut": "MAX_TOKENS", "blocked": "SAFETY"}[ending]
    candidates = [{"content": {"role": "model", "parts": [part]}, "finishReason": reason}]
    usage = {"promptTokenCount": read, "candidatesTokenCount": written}
    return {"modelVersion": version, "candidates": candidates, "usageMetadata": usage}


def embeddings_body(call, vectors, version):
    if call.protocol == "openai":
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        return {"model": version, "data": data, "usage": {"prompt_tokens": tokens_in(call.text)}}
    values = [{"values": vector} for vector in vectors]
    if "instances" in call.body:
        return {"predictions": [{"embeddings": value} for value in values]}
    return {"embeddings": values} if "requests" in call.body else {"embedding": values[0]}


def tokens_in(text):
    return math.ceil(len(text) / 4)
