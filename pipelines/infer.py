"""The rows with a model's responses."""

import dataclasses
from typing import Any

from ..core import prompts
from ..core.errors import UsageError
from ..core.judge import ModelSettings
from ..judges.settings import check_settings
from ..transforms.fill_rows import Responses
from ..transforms.templated_source import TemplatedSource
from .filling import Filling
from .judge_choice import judge_of
from .model_function import function_config, is_function
from .options import Options


class Inference(Filling):
    step_name = "GenerateResponses"
    role = "model"

    def __init__(self, options: Options) -> None:
        if not options.model:
            raise UsageError(
                "Name the model with --model: gemini, openai:MODEL or python:module:function, say."
            )
        template = options.prompt_template
        needs = prompts.placeholders(template) if template else ["prompt"]
        if not needs:
            raise UsageError("--prompt_template names no {column}: every row would get one prompt.")
        super().__init__(options, needs)
        self.data.require(needs, "The prompt template" if template else "infer")
        if template:
            source = TemplatedSource(**vars(self.data.source), template=template)
            first_rows = source.placed(self.data.first_rows)
            self.data = dataclasses.replace(self.data, source=source, first_rows=first_rows)
        if is_function(options.model):
            self.judge = function_config(options, self.launch)
        else:
            self.judge = judge_of(options, self.launch, options.model)
            check_settings(options.generation_config or {}, self.judge, "--generation_config")

    def filler(self, run_id: str) -> Responses:
        options = self.options
        settings = ModelSettings(None, options.system_instruction, options.generation_config)
        return Responses("response", run_id, settings, self.judge, not options.prompt_template)

    def identity(self) -> dict[str, Any]:
        names = ("prompt_template", "system_instruction", "generation_config")
        return {"model": self.judge.signature} | {n: getattr(self.options, n) for n in names}


if __name__ == "__main__":
    from ..api.cli import run_as_module

    run_as_module("infer")
