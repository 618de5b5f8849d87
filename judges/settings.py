"""Whether a model's protocol can carry generation settings, known before any call."""

from collections.abc import Mapping
from typing import Any

from ..core.errors import UsageError, suggestion
from ..core.judge import Chat, ModelSettings
from .backend import JudgeStopped
from .config import JudgeConfig
from .framing import Prompt, frame
from .openai_body import SAME_NAME, chat_body

NUMBERS = (*SAME_NAME, "max_output_tokens")


def check_settings(settings: Mapping[str, Any], config: JudgeConfig, given_in: str) -> None:
    """Raise UsageError for a setting that would stop the run at its first use."""
    request = Chat((), "", ModelSettings(generation_config=settings))
    for name, value in frame(request, config.model).options.items():
        if problem := _problem(name, value, config):
            raise UsageError(f"{config.spec} cannot take '{name}' in {given_in}. {problem}")


def _problem(name: str, value: Any, config: JudgeConfig) -> str | None:
    if name in NUMBERS and (isinstance(value, bool) or not isinstance(value, int | float)):
        return f"It must be a number, not {value!r}."
    try:
        if config.backend == "openai":
            chat_body(Prompt(config.model, {name: value}), config)
        elif not config.embedded:
            _rehearse_gemini({name: value}, config)
    except (JudgeStopped, ValueError, TypeError) as error:
        return str(error)
    return None


def _rehearse_gemini(options: dict[str, Any], config: JudgeConfig) -> None:
    """The SDK checks some settings only as it builds a request, so it builds one for no server."""
    import httpx
    import pydantic
    from google import genai
    from google.genai import types

    try:
        settings = types.GenerateContentConfig(**options)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if first["type"] != "extra_forbidden":
            raise ValueError(f"{first['msg']}.") from None
        name = str(first["loc"][-1])
        hint = suggestion(name, types.GenerateContentConfig.model_fields)
        raise ValueError(f"Gemini has no setting '{name}'.{hint}") from None
    settings.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
    nowhere = httpx.MockTransport(lambda _: httpx.Response(200, json={}))
    http = types.HttpOptions(httpx_client=httpx.Client(transport=nowhere))
    with genai.Client(
        vertexai=config.backend == "vertex", api_key="none", http_options=http
    ) as sdk:
        sdk.models.generate_content(model=config.model, contents="x", config=settings)
