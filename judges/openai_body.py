"""A prompt in the words of OpenAI's chat protocol."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import orjson

from ..core.content import Content, Media, ToolCall, ToolResult
from ..core.errors import ErrorKind, RowError
from ..core.trace import parse_tools
from .backend import JudgeStopped
from .config import JudgeConfig
from .framing import Prompt
from .video import sample_frames

SAME_NAME = ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")
# Hints: held to them, a model is cut off in the middle of a word.
NOT_ENFORCED = ("minLength", "maxLength")


def chat_body(prompt: Prompt, config: JudgeConfig) -> dict[str, Any]:
    body: dict[str, Any] = {"model": prompt.model, "messages": list(_messages(prompt.messages))}
    if config.thinking_level:
        body["reasoning_effort"] = config.thinking_level
    if config.service_tier:
        body["service_tier"] = config.service_tier.replace("standard", "default")
    for name, value in prompt.options.items():
        body |= _option(name, value, config)
    if prompt.schema:
        body["response_format"] = _strict_format(orjson.dumps(prompt.schema, default=dict))
    return body


def _option(name: str, value: Any, config: JudgeConfig) -> dict[str, Any]:
    match name, value:
        case _ if name in SAME_NAME:
            return {name: int(value) if name == "top_k" else value}
        case "max_output_tokens", _:
            # OpenAI's newer models refuse the old name, and Ollama ignores the new one.
            by_openai = not config.url or "openai." in config.endpoint
            return {"max_completion_tokens" if by_openai else "max_tokens": value}
        case "stop_sequences", _:
            return {"stop": value}
        case "thinking_config", {"thinking_level": str(level)}:
            return {"reasoning_effort": level.lower()}
        case "response_json_schema", _:
            return {"response_format": _response_format(value, strict=False)}
        case "response_mime_type", "application/json":
            return {"response_format": {"type": "json_object"}}
        case "tools", _ if all("name" in tool for tool in parse_tools(value)):
            return {"tools": [_function(tool) for tool in parse_tools(value)]}
        case "tool_config", {"function_calling_config": {"allowed_function_names": [function]}}:
            return {"tool_choice": {"type": "function", "function": {"name": function}}}
        case "tool_config", {"function_calling_config": {"mode": str(mode), **more}} if not more:
            return {"tool_choice": {"any": "required"}.get(mode.lower(), mode.lower())}
    raise JudgeStopped(f"OpenAI's protocol has no counterpart of this setting of '{name}'.")


def _response_format(schema: Mapping[str, Any], strict: bool) -> dict[str, Any]:
    described = {"name": "reply", "strict": strict, "schema": schema}
    return {"type": "json_schema", "json_schema": described}


@lru_cache(maxsize=256)
def _strict_format(schema: bytes) -> dict[str, Any]:
    return _response_format(_strict(orjson.loads(schema)), strict=True)


def _strict(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Strict mode wants every object closed, and all its keys required."""
    strict = {key: value for key, value in schema.items() if key not in NOT_ENFORCED}
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if fields := schema.get("properties"):
        strict["properties"] = {name: _strict(field) for name, field in fields.items()}
        strict |= {"required": list(fields), "additionalProperties": False}
    return strict


def _function(tool: Mapping[str, Any]) -> dict[str, Any]:
    parameters = tool.get("parameters_json_schema") or tool.get("parameters") or {"type": "object"}
    described = {"description": tool.get("description") or "", "parameters": _lowered(parameters)}
    return {"type": "function", "function": {"name": tool["name"], **described}}


def _lowered(schema: Any) -> Any:
    """Gemini writes a schema's types in capitals."""
    if isinstance(schema, list):
        return [_lowered(item) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _lowered(value)
        for key, value in schema.items()
    }


def _messages(contents: Sequence[Content]) -> Iterator[dict[str, Any]]:
    unanswered: list[dict[str, Any]] = []  # this protocol ties a result to its call by an id
    for number, content in enumerate(contents):
        results = [part for part in content.parts if isinstance(part, ToolResult)]
        if content.role == "tool" and not results and unanswered:
            results = [ToolResult("", content.text)]
        for result in results:
            yield _result(result, unanswered)
        if results:
            continue
        role = {"model": "assistant", "system": "system"}.get(content.role, "user")
        message = {"role": role, "content": _parts(content) if content.media else content.text}
        if calls := content.tool_calls:
            unanswered = [_call(call, f"call{number:03}{n:02}") for n, call in enumerate(calls)]
            message |= {"role": "assistant", "tool_calls": list(unanswered)}
        yield message


def _call(call: ToolCall, id: str) -> dict[str, Any]:
    function = {"name": call.name, "arguments": orjson.dumps(call.arguments).decode()}
    return {"id": id, "type": "function", "function": function}


def _result(result: ToolResult, unanswered: list[dict[str, Any]]) -> dict[str, Any]:
    if not unanswered:
        raise RowError(ErrorKind.BAD_ROW, f"The result of '{result.name}' follows no tool call.")
    call = next((c for c in unanswered if c["function"]["name"] == result.name), unanswered[0])
    unanswered.remove(call)
    text = result.value if isinstance(result.value, str) else orjson.dumps(result.value).decode()
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def _parts(content: Content) -> list[dict[str, Any]]:
    parts = []
    for part in content.parts:
        if isinstance(part, str):
            parts.append({"type": "text", "text": part})
        elif isinstance(part, Media):
            parts += _media(part)
    return parts


def _media(media: Media) -> Iterator[dict[str, Any]]:
    if media.data is not None and media.mime_type.startswith("image/"):
        yield _image(media.mime_type, media.data)
    elif media.data is not None and media.mime_type.startswith("video/"):
        for seconds, jpeg in sample_frames(media.data):
            yield {"type": "text", "text": f"Video frame at {seconds:.1f} s:"}
            yield _image("image/jpeg", jpeg)
    else:
        what = media.uri if media.data is None else media.mime_type
        raise RowError(ErrorKind.BAD_ROW, f"OpenAI's protocol cannot carry {what}.")


def _image(mime_type: str, data: bytes) -> dict[str, Any]:
    url = f"data:{mime_type};base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
