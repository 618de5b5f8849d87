"""A client's arguments and a call's, to the options of one job."""

import copy
import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ..core.errors import UsageError, suggestion
from ..judges import keys
from ..judges.config import BACKENDS, vertex_location
from ..pipelines.options import DECLARED, Options

# Python gives these in ways of its own.
COMMAND_LINE_ONLY = {
    "input": "Pass the data itself, or its path.",
    "config": "Pass the options themselves.",
    "estimate": "Call client.evals.estimate.",
    "metrics": "Pass the metrics to the call.",
    "model": "Pass the model to run_inference.",
}
# What describes the judge's service must not go to a model that runs on another.
OF_THE_SERVICE = (
    *("judge_url", "judge_secret", "key_handle", "thinking_level", "service_tier"),
    *("input_price", "output_price", "judge_moved"),
)
LITELLM_PREFIXES = {"openai": "openai", "gemini": "gemini", "vertex_ai": "vertex"}
GEMINI_PREFIXES = ("gemini-", "gemma-", "models/", "publishers/", "projects/")


class Settings:
    """What a client holds. Of a key it holds only a handle."""

    def __init__(self, api_key: str | None, location: str | None, given: Mapping[str, Any]) -> None:
        self.values = _checked(given)
        self.location = location
        on_vertex = self.values.get("project") or location
        if api_key is not None:
            if not api_key.strip():
                raise UsageError("api_key is empty.")
            if "judge_url" in self.values:
                raise UsageError(
                    f"A server named by judge_url is sent {keys.OWN_SERVER_VARIABLE} alone, "
                    "never api_key."
                )
            self.values["key_handle"] = keys.remember(api_key)
        if "judge" not in self.values and (api_key or on_vertex):
            backend = "gemini" if api_key else "vertex"
            default = os.environ.get("RUBRICBEAM_JUDGE", "")
            self.values["judge"] = default if _backend(default) == backend else backend
        if api_key and self.backend not in keys.VARIABLES:
            raise UsageError(f"api_key is for a gemini or openai judge, not for {self.backend}.")

    @property
    def backend(self) -> str:
        return _backend(self.values.get("judge") or os.environ.get("RUBRICBEAM_JUDGE") or "local")

    def updated(self, given: Mapping[str, Any]) -> "Settings":
        """As if the client had been given these options too."""
        own, settings = _checked(given), copy.copy(self)
        settings.values = self._for_service(_backend(own.get("judge") or self.backend)) | own
        return settings

    def options(
        self,
        job: str,
        given: Mapping[str, Any],
        *,
        model: Any = None,
        location: str | None = None,
        calls_a_model: bool = True,
    ) -> Options:
        """The call's options outrank the client's."""
        from ..pipelines.beam_args import as_arguments, split_beam_args

        own = _checked(given)
        if misplaced := [n for n in own if n in DECLARED and job not in DECLARED[n].jobs]:
            raise UsageError(f"{misplaced[0]} is not an option of this call.")
        model = model and self.model_spec(model)
        backend = _backend(model or own.get("judge") or self.backend)
        values = self._inherited(job, backend) | own
        location = location or self.location
        if location and calls_a_model and backend == "vertex" and "judge_location" not in values:
            values["judge_location"] = vertex_location(location)
        if location and "-" in location:
            values.setdefault("region", location)
        ours = {name: values.pop(name) for name in [*DECLARED, "key_handle"] if name in values}
        beam_args, _ = split_beam_args(list(as_arguments(values)))
        return dataclasses.replace(Options.of(ours | {"beam_args": beam_args}), model=model)

    def model_spec(self, model: Any) -> Any:
        """A function as it is, or a model's name as the command line takes it."""
        if callable(model) or (isinstance(model, str) and _backend(model) in (*BACKENDS, "python")):
            return model
        if not isinstance(model, str):
            raise UsageError(f"model must be a name or a function, not a {type(model).__name__}.")
        provider, _, rest = model.partition("/")
        if rest and provider in LITELLM_PREFIXES:
            return f"{LITELLM_PREFIXES[provider]}:{rest}"
        if model.startswith(GEMINI_PREFIXES):
            return f"{'vertex' if self.backend == 'vertex' else 'gemini'}:{model}"
        if self.backend == "openai":
            return f"openai:{model}"
        raise UsageError(
            f"It is not clear what serves '{model}'. Name it as gemini:MODEL, vertex:MODEL, "
            "openai:MODEL or local:MODEL, or pass a function that calls it."
        )

    def _for_service(self, backend: str) -> dict[str, Any]:
        foreign = () if backend == self.backend else OF_THE_SERVICE
        return {name: value for name, value in self.values.items() if name not in foreign}

    def _inherited(self, job: str, backend: str) -> dict[str, Any]:
        values = {
            name: value
            for name, value in self._for_service(backend).items()
            if name not in DECLARED or job in DECLARED[name].jobs
        }
        if job != "evaluate":
            values.pop("output", None)  # a run folder, where these jobs write a file
        if backend == "python":
            for unmeasured in ("budget", "tpm"):
                values.pop(unmeasured, None)
        return values


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, value in given.items():
        if name in COMMAND_LINE_ONLY:
            raise UsageError(f"{name} is an option of the command line. {COMMAND_LINE_ONLY[name]}")
        # As on the command line, model_url is judge_url where the model is the one under test.
        judges = name.replace("model_", "judge_", 1)
        if value is not None:
            values[judges if judges in DECLARED else name] = value
    if for_beam := [name for name in values if name not in (*DECLARED, "project")]:
        _check_known_to_beam(for_beam)
    return values


def _check_known_to_beam(names: list[str]) -> None:
    from ..pipelines.beam_args import split_beam_args

    for name in names:
        try:
            split_beam_args([f"--{name}=true"])
        except UsageError:
            raise UsageError(
                f"Neither rubricbeam nor Beam has an option '{name}'.{suggestion(name, DECLARED)}"
            ) from None


def _backend(model: Any) -> str:
    return model.partition(":")[0].lower() if isinstance(model, str) else "python"
