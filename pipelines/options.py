"""Every option of a job, declared once for the command line, the config file and the template.

It imports nothing heavy, so that `--help` is quick.
"""

import dataclasses
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import UsageError

JOBS = ("evaluate", "rubrics", "infer")
JUDGED_JOBS = ("evaluate", "rubrics")


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> str:
    if isinstance(value, bool | list | Mapping):
        raise ValueError("must be one text")
    return str(value)


def _path(value: Any) -> str:
    """No shell has expanded the `~` in a config file, or after `--output=`."""
    return os.path.expanduser(_text(value))


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, _items(value)))


def _comma_separated(value: Any) -> tuple[Any, ...]:
    pieces = (item.split(",") if isinstance(item, str) else [item] for item in _items(value))
    flat = (piece.strip() if isinstance(piece, str) else piece for some in pieces for piece in some)
    return tuple(piece for piece in flat if piece != "")


def _names(value: Any) -> tuple[str, ...]:
    names = _texts(_comma_separated(value))
    if len(set(names)) < len(names):
        raise ValueError("must not name anything twice")
    return names


def _pairs(value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {_text(ours): _text(theirs) for ours, theirs in value.items()}
    if len(items := _items(value)) == 1 and str(items[0]).startswith(
        "{"
    ):  # as Airflow sends a dict
        return _pairs(_mapping(items[0]))
    pairs = [name.partition("=") for name in _names(value)]
    if not all(ours and theirs for ours, _, theirs in pairs):
        raise ValueError("must look like prompt=question,response=answer")
    return {ours.strip(): theirs.strip() for ours, _, theirs in pairs}


def _mapping(value: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(value) if isinstance(value, str) else value)
    except (ValueError, TypeError):
        raise ValueError("must be a JSON object") from None


def _number(
    kind: type[int] | type[float], is_valid: Callable[[float], bool], wanted: str
) -> Callable[[Any], Any]:
    def parse(value: Any) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (ValueError, TypeError):
            number = math.nan
        if not math.isfinite(number) or kind(number) != number or not is_valid(number):
            raise ValueError(f"must be {wanted}")
        return kind(number)

    return parse


_count = _number(int, lambda number: number >= 1, "a whole number, 1 or more")
_positive = _number(float, lambda number: number > 0, "a number above 0")
_price = _number(float, lambda number: number >= 0, "a number, 0 or more")
_share = _number(float, lambda number: 0 <= number <= 1, "a number from 0 to 1")


def flag(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("must be true or false")
    return str(value).lower() == "true"


@dataclass(frozen=True)
class Option:
    help: str
    parse: Callable[[Any], Any] = _text
    metavar: str | None = None
    jobs: tuple[str, ...] = JOBS

    @property
    def repeats(self) -> bool:
        return self.parse in (_texts, _names, _pairs, _comma_separated)


def _option(default: Any, *declaration: Any, **more: Any) -> Any:
    return field(default_factory=lambda: default, metadata={"option": Option(*declaration, **more)})


ONLY_EVALUATE = ("evaluate",)
ONLY_INFER = ("infer",)


@dataclass(frozen=True, kw_only=True)
class Options:
    input: tuple[str, ...] = _option(
        (), "the same as DATA: a file, glob, folder, gs:// path or bq:// table", _texts, "DATA"
    )
    output: str = _option(
        "", "the run folder, or the file that rubrics and infer write", _path, "PATH"
    )
    config: str | None = _option(None, "these options as YAML, with custom metrics", _text, "FILE")
    # Each is a name as typed, a mapping from a config file, or a Metric.
    metrics: tuple[Any, ...] = _option(
        ("general_quality",),
        "metrics with their parameters (default: general_quality)",
        _comma_separated,
        "A,B:KEY=VALUE",
        JUDGED_JOBS,
    )
    candidates: tuple[str, ...] = _option(
        ("response",),
        "the columns that hold responses; the first is the baseline (default: response)",
        _names,
        "A,B",
        JUDGED_JOBS,
    )
    columns: Mapping[str, str] = _option(
        {}, "your column for each of ours; dots reach into records", _pairs, "OURS=YOURS"
    )
    limit: int | None = _option(None, "take only the first N rows", _count, "N")
    overwrite: bool = _option(False, "start afresh, replacing what an earlier run wrote", flag)
    encoding: str | None = _option(None, "the text encoding of the data, such as cp1252")
    delimiter: str | None = _option(None, "the character between the cells of a CSV file")
    sheet: str | None = _option(None, "the sheet of an xlsx workbook")
    media_root: str | None = _option(
        None, "the folder under which media may lie (default: the data's folder)", _path, "FOLDER"
    )

    model: Any = _option(
        None, "the model that answers, named as for --judge", _text, "SPEC", ONLY_INFER
    )
    prompt_template: str | None = _option(
        None, "build each prompt from the row's {columns}", _text, "TEXT", ONLY_INFER
    )
    system_instruction: str | None = _option(
        None, "the model's system instruction", _text, "TEXT", ONLY_INFER
    )
    generation_config: Mapping[str, Any] | None = _option(
        None, 'sampling settings, such as {"temperature": 0}', _mapping, "JSON", ONLY_INFER
    )

    judge: str | None = _option(
        None,
        "gemini[:MODEL], vertex[:MODEL], openai:MODEL or local[:MODEL or GGUF path] "
        "(default: local)",
        _text,
        "SPEC",
        JUDGED_JOBS,
    )
    judge_url: str | None = _option(None, "the address of the model's server", _text, "URL")
    judge_moved: bool = _option(False, "resume at a new address that serves the same model", flag)
    judge_location: str | None = _option(None, "the Vertex AI location: global, us or eu")
    judge_secret: str | None = _option(None, "the Secret Manager secret that holds the key")
    judge_timeout: float | None = _option(None, "the deadline of one attempt", _positive, "SECONDS")
    samples: int | None = _option(None, "votes on each question", _count, "N", ONLY_EVALUATE)
    explain_all: bool = _option(
        False, "have the embedded judge explain what passes too", flag, None, ONLY_EVALUATE
    )
    thinking_level: str | None = _option(None, "how long the model thinks: low, medium or high")
    service_tier: str | None = _option(None, "flex is cheaper and slower than standard")
    rpm: float | None = _option(None, "the quota of requests a minute", _positive, "N")
    tpm: float | None = _option(None, "the quota of tokens a minute", _positive, "N")
    budget: float | None = _option(None, "stop before spending more than this", _positive, "USD")
    input_price: float | None = _option(None, "the price of a million input tokens", _price, "USD")
    output_price: float | None = _option(
        None, "the price of a million output tokens", _price, "USD"
    )
    estimate: bool = _option(False, "forecast calls, tokens, cost and time; call nothing", flag)
    cache: str | None = _option(
        None, "the reply cache: a file, redis://HOST or none (default: in your cache folder)"
    )
    cache_secret: str | None = _option(None, "the Secret Manager secret that holds the Redis URL")

    slice_by: tuple[str, ...] = _option(
        (), "also summarise for each value of these columns", _names, "COLUMN", ONLY_EVALUATE
    )
    cluster_by: str | None = _option(
        None, "the column shared by rows that are not independent", _text, "COLUMN", ONLY_EVALUATE
    )
    require: tuple[str, ...] = _option(
        (), "a gate, such as 'general_quality>=0.8'", _names, "GATE", ONLY_EVALUATE
    )
    max_error_rate: float = _option(
        0.01, "the share of errors beyond which a run is incomplete (default: 0.01)", _share, "RATE"
    )

    bigquery_table: str | None = _option(
        None, "also load the results into this table", _text, "PROJECT.DATASET.TABLE", ONLY_EVALUATE
    )

    no_wait: bool = _option(False, "return once Dataflow has taken the job", flag)
    runner: str = _option("DirectRunner", "DirectRunner, DataflowRunner, DaskRunner or another")
    beam_args: tuple[str, ...] = ()
    key_handle: str | None = None  # names a key that Python code gave; see judges.keys

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Options":
        """From text as typed, or from values as YAML and Python give them. None means not given."""
        given = {name: value for name, value in values.items() if value is not None}
        return cls(**{name: parsed(name, value) for name, value in given.items()})


DECLARED: dict[str, Option] = {
    each.name: each.metadata["option"] for each in dataclasses.fields(Options) if each.metadata
}


def parsed(name: str, value: Any) -> Any:
    try:
        return DECLARED[name].parse(value) if name in DECLARED else value
    except ValueError as error:
        shown = ",".join(map(str, value)) if isinstance(value, list) else value
        raise UsageError(f"--{name} {error}, not '{shown}'.") from None
