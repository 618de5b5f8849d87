"""A row's own tools and generation config, added to those of the job."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..core.case import Case
from ..core.content import field_of
from ..core.errors import ErrorKind
from ..core.judge import ModelSettings
from ..core.trace import parse_tools
from ..formats.cells import spelled
from ..formats.columns import fold
from ..formats.values import without_nulls
from ..judges.config import JudgeConfig
from ..judges.settings import NUMBERS, problem_with

# Only these: Gemini's config also has `http_options`, by which a row could redirect the key.
SETTINGS = (
    *NUMBERS,
    *("stop_sequences", "thinking_config", "safety_settings", "tools", "tool_config"),
    *("response_mime_type", "response_schema", "response_json_schema", "media_resolution"),
    *("response_modalities", "response_logprobs", "logprobs"),
)
SPELLINGS = {fold(name): name for name in SETTINGS}
# The Gemini API and Vertex AI share these, and the SDK refuses others for one or the other.
SHARED_KEYS = {
    "tools": {"functiondeclarations", "googlesearch", "codeexecution", "urlcontext"},
    "tool_config": {"functioncallingconfig", "mode", "allowedfunctionnames"},
    "safety_settings": {"category", "threshold"},
}


def with_rows_own(settings: ModelSettings, case: Case, model: JudgeConfig) -> ModelSettings:
    """The job's outrank the row's. Raises RowError for one that the model cannot take."""
    if model.function:
        return settings
    of_the_job = settings.generation_config or {}
    outranked = {*map(fold, of_the_job), *(["thinkingconfig"] if model.thinking_level else [])}
    own = case.parse("generation_config", _config) if case.get("generation_config") else {}
    if case.get("tool_declarations") and "tools" not in outranked:
        own["tools"] = case.parse("tool_declarations", _tools)
    own = {name: value for name, value in own.items() if fold(name) not in outranked}
    for name, value in own.items():
        if not _can_take(model, name, value):  # sent, it would stop the whole run
            raise case.error(
                ErrorKind.BAD_ROW,
                f"{model.spec} cannot take this row's '{name}'. To go without it, "
                "set it to null in --generation_config",
            )
    # In this order, so that a schema follows the MIME type that it refines.
    own = {name: own[name] for name in SETTINGS if own.get(name) not in (None, [])}
    return dataclasses.replace(settings, generation_config={**own, **of_the_job} or None)


def _config(value: Any) -> dict[str, Any]:
    given = without_nulls(spelled(value) if isinstance(value, str) else value)
    config = {SPELLINGS.get(fold(name)) or name: value for name, value in given.items()}
    if "tools" in config:
        config["tools"] = _tools(config["tools"])
    if field_of(config.get("tool_config", {}), "function_calling_config") == {"mode": "AUTO"}:
        del config["tool_config"]  # every model's default
    return {name: value for name, value in config.items() if fold(name) != "candidatecount"}


def _tools(value: Any) -> list[Any]:
    """In Gemini's form, which every protocol reads."""
    tools = parse_tools(value)
    functions = [_function(tool) for tool in tools if "name" in tool]
    others = [tool for tool in tools if tool and "name" not in tool]
    return [{"function_declarations": functions}, *others] if functions else others


def _function(tool: Mapping[str, Any]) -> dict[str, Any]:
    function = {key: tool[key] for key in ("name", "description") if key in tool}
    if schema := without_nulls(tool.get("parameters")):
        is_geminis = str(schema.get("type")).isupper()  # which is narrower than JSON Schema
        function["parameters" if is_geminis else "parameters_json_schema"] = schema
    return function


def _can_take(model: JudgeConfig, name: str, value: Any) -> bool:
    if name not in SETTINGS or problem_with(name, value, model):
        return value == []
    if model.backend == "openai":
        return True
    if name == "response_schema":
        return model.backend == "vertex" or "additionalproperties" not in _keys(value)
    return name not in SHARED_KEYS or _keys(value) <= SHARED_KEYS[name]


def _keys(value: Any) -> set[str]:
    """At every depth, but for what describes the user's functions."""
    if isinstance(value, dict):
        inner = [item for key, item in value.items() if key != "function_declarations"]
        return set(map(fold, value)) | _keys(inner)
    return set().union(*map(_keys, value)) if isinstance(value, list) else set()
