"""Whether a model's protocol can carry generation settings, known before any call."""

from collections.abc import Mapping
from typing import Any

from ..core.errors import UsageError, suggestion
from ..core.judge import ModelSettings
from .backend import JudgeStopped
from .config import JudgeConfig
from .framing import Prompt, options_of
from .openai_body import SAME_NAME, chat_body

NUMBERS = (*SAME_NAME, "max_output_tokens")
EMBEDDED = (*NUMBERS, "stop_sequences")
NO_THINKING = ("thinking_config", {"thinking_budget": 0})


def check_settings(settings: Mapping[str, Any], config: JudgeConfig, given_in: str) -> None:
    """Raise UsageError for a setting that would stop the run at its first use, or be ignored."""
    for name, value in options_of(ModelSettings(generation_config=settings)).items():
        if problem := problem_with(name, value, config) or _rehearse({name: value}, config):
            raise UsageError(f"{config.spec} cannot take '{name}' in {given_in}. {problem}")


def problem_with(name: str, value: Any, config: JudgeConfig) -> str | None:
    """Quick enough for each row's own settings."""
    if name in NUMBERS and (isinstance(value, bool) or not isinstance(value, int | float)):
        return f"It must be a number, not {value!r}."
    if name == "max_output_tokens" and value < 1:
        return "It must be at least 1."
    if name == "stop_sequences" and not isinstance(value, list | tuple | str):
        return "It must be a list of texts."
    if config.embedded:
        is_taken = name in EMBEDDED or (name, value) == NO_THINKING
        return None if is_taken else f"It takes {', '.join(EMBEDDED)}."
    if config.backend != "openai":
        return _problem_for_gemini(name, value)
    try:
        chat_body(Prompt(config.model, {name: value}), config)
    except (JudgeStopped, ValueError, TypeError) as error:
        return str(error)
    return None


def _problem_for_gemini(name: str, value: Any) -> str | None:
    from google.genai.types import GenerateContentConfig
    from pydantic import ValidationError

    try:
        GenerateContentConfig.model_validate({name: value})
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] != "extra_forbidden":
            return f"{first['msg']}."
        name = str(first["loc"][-1])
        hint = suggestion(name, GenerateContentConfig.model_fields)
        return f"Gemini has no setting '{name}'.{hint}"
    except TypeError as error:
        return str(error)
    return None


def _rehearse(options: dict[str, Any], config: JudgeConfig) -> str | None:
    """Gemini's SDK checks some settings only as it builds a request: here, one for no server."""
    if config.backend not in ("gemini", "vertex"):
        return None
    import httpx
    from google import genai
    from google.genai import types

    settings = types.GenerateContentConfig(**options)
    settings.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
    nowhere = httpx.MockTransport(lambda _: httpx.Response(200, json={}))
    http = types.HttpOptions(httpx_client=httpx.Client(transport=nowhere))
    is_vertex = config.backend == "vertex"
    try:
        with genai.Client(vertexai=is_vertex, api_key="none", http_options=http) as sdk:
            sdk.models.generate_content(model=config.model, contents="x", config=settings)
    except (ValueError, TypeError) as error:
        return str(error)
    return None
