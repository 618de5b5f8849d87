"""What wide.py runs. Each case makes its rows at any size, and says what that size counts."""

import base64
import io
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from inputs import SNIPPET, TEXT_METRICS, Row, Writer
from PIL import Image

EVALUATE = "evaluate {data} --output {run} --metrics {metrics} --max_error_rate 0 {judge}"
TOOLS = "tool_call_valid,tool_name_match,tool_parameter_key_match,tool_parameter_kv_match"
TRAJECTORIES = ",".join(
    f"trajectory_{name}"
    for name in ("exact_match", "in_order_match", "any_order_match", "precision", "recall")
)
CONFIGS = {
    "function.yaml": {"metrics": [{"name": "fields", "custom_function": "builtins:len"}]},
    "snippet.yaml": {"metrics": [{"name": "length", "remote_custom_function": SNIPPET}]},
}
Make = Callable[[Writer, int], Iterable[Row]]


@dataclass(frozen=True)
class Case:
    size: int  # the smaller one
    make: Make
    metrics: str = "exact_match"
    commands: tuple[str, ...] = (EVALUATE,)  # the last is timed
    counts: str = "rows"
    ending: str = "jsonl"
    script: str = "latin"
    note: str = ""


def each(row: Callable[..., Row], *arguments: Any) -> Make:
    """The size is the number of rows."""
    return lambda writer, size: (row(writer, *arguments) for _ in range(size))


def few(rows: int, row: Callable[[Writer, int], Row]) -> Make:
    """The size is that of a row."""
    return lambda writer, size: (row(writer, size) for _ in range(rows))


def answer(writer: Writer, words: int = 40) -> Row:
    return {"prompt": writer.text(20), **writer.pair(words, line_words=20)}


def sourced(writer: Writer, words: int = 40) -> Row:
    row = answer(writer, words)
    return row | {"context": row["reference"], "baseline_model_response": writer.text(40)}


def references(writer: Writer, count: int) -> Row:
    return {"response": writer.text(20), "reference": [writer.text(20) for _ in range(count)]}


def labelled(writer: Writer) -> Row:
    response, reference, human = writer.random.integers([40, 40, 2]).tolist()
    return {"response": f"class {response}", "reference": f"class {reference}", "human": human}


def calls(writer: Writer, count: int) -> list[Row]:
    names = writer.random.integers(8, size=count).tolist()
    return [{"name": f"tool_{n}", "arguments": {"query": writer.text(4), "page": n}} for n in names]


def tool_turn(writer: Writer) -> Row:
    wanted = calls(writer, 2)
    turns = {"response": wanted[:1] + calls(writer, 1), "reference": wanted}
    return {name: json.dumps({"content": "", "tool_calls": made}) for name, made in turns.items()}


def trajectory(writer: Writer, steps: int = 5) -> Row:
    wanted = calls(writer, steps)
    return {"predicted_trajectory": calls(writer, 1) + wanted[::-1], "reference_trajectory": wanted}


def trace(writer: Writer, steps: int = 3) -> Row:
    events = []
    for call in calls(writer, steps):
        asked = {"function_call": {"name": call["name"], "args": call["arguments"]}}
        told = {"function_response": {"name": call["name"], "response": {"a": writer.text(20)}}}
        events += [{"role": "model", "parts": [asked]}, {"role": "user", "parts": [told]}]
    tools = [{"name": f"tool_{n}"} for n in range(8)]
    return answer(writer) | {"intermediate_events": events, "tool_declarations": tools}


def conversation(writer: Writer, turns: int) -> Row:
    roles = ["user", "assistant"] * turns
    return answer(writer) | {"history": [{"role": r, "content": writer.text(20)} for r in roles]}


def picture(writer: Writer) -> Row:
    png = io.BytesIO()
    Image.frombytes("RGB", (128, 128), writer.random.bytes(128 * 128 * 3)).save(png, "PNG")
    image = {"mime_type": "image/png", "data": base64.b64encode(png.getvalue()).decode()}
    return {"prompt": writer.text(10), "response": {"parts": [{"inline_data": image}]}}


def grouped(rows_each: int) -> Make:
    """The size is the number of groups, whose rows lie far apart."""
    return lambda writer, size: (
        writer.pair(8) | {"group": f"group {row % size}"} for row in range(size * rows_each)
    )


def candidates(writer: Writer, count: int) -> Iterable[Row]:
    for _ in range(5000):
        yield {f"model_{n}": writer.text(12) for n in range(count)} | {"reference": writer.text(12)}


def after_a_run(size: int, command: str, make: Make | None = None) -> Case:
    return Case(size, make or each(answer), "exact_match,rouge_1", (EVALUATE, command))


def with_options(options: str) -> tuple[str]:
    return (f"{EVALUATE} {options}",)


def configured(config: str) -> tuple[str]:
    return (f"evaluate {{data}} --output {{run}} --max_error_rate 0 --config {{configs}}/{config}",)


AGENTS = "final_response_quality,tool_use_quality,multi_turn_trajectory_quality,hallucination"
LCS = "an LCS takes the product of two lengths"
READ = {"jsonl": 30, "jsonl.gz": 20, "json": 20, "csv": 20, "parquet": 30, "xlsx": 3}
WRITTEN = {"jsonl": 15, "csv": 8, "parquet": 10, "xlsx": 2}

CASES = {
    # Computed metrics
    "stemmer": Case(2000, each(answer), "rouge_l_sum:use_stemmer=true:split_summaries=true"),
    "chinese": Case(4000, each(answer), TEXT_METRICS, script="chinese"),
    "long_ngrams": Case(50_000, few(20, answer), "bleu,rouge_2", counts="words a text"),
    "long_lcs": Case(3000, few(20, answer), "rouge_l,rouge_l_sum", counts="words a text", note=LCS),
    "references": Case(25, few(1000, references), TEXT_METRICS, counts="references a row"),
    "labels": Case(25_000, each(labelled), "accuracy,f1"),
    "tool_calls": Case(4000, each(tool_turn), TOOLS),
    "long_trajectories": Case(600, few(20, trajectory), TRAJECTORIES, counts="calls a row"),
    "function": Case(15_000, each(answer), commands=configured("function.yaml")),
    "snippet": Case(3000, each(answer), commands=configured("snippet.yaml")),
    # Judged metrics
    "adaptive": Case(150, each(answer), "general_quality"),
    "static": Case(100, each(sourced), "grounding,safety,final_response_match"),
    "pairwise": Case(300, each(sourced), "pairwise_fluency"),
    "embedding": Case(600, each(answer), "hosted_embedding_similarity"),
    "gecko": Case(60, each(picture), "gecko_text2image"),
    "agents": Case(30, each(trace), AGENTS),
    "long_grounding": Case(3000, few(10, sourced), "grounding", counts="words a text"),
    "long_traces": Case(150, few(10, trace), AGENTS, counts="calls a trace"),
    "long_chats": Case(300, few(20, conversation), "multi_turn_general_quality", counts="turns"),
    # The summary
    "slices": Case(200, grouped(100), "rouge_1", with_options("--slice_by group"), "slices"),
    "clusters": Case(8000, grouped(3), "rouge_1", with_options("--cluster_by group"), "clusters"),
    "candidates": Case(
        16, candidates, "bleu,rouge_1", with_options("--candidates {models}"), "candidates"
    ),
    # Formats
    **{f"read_{end}": Case(1000 * size, each(answer), ending=end) for end, size in READ.items()},
    **{
        f"export_{end}": after_a_run(1000 * size, f"export {{run}} {{run}}.{end}")
        for end, size in WRITTEN.items()
    },
    # The other commands
    "resume": after_a_run(20_000, EVALUATE),
    "report": after_a_run(20_000, "report {run}"),
    "compare": after_a_run(20_000, "compare {run} {run}"),
    "calibrate": after_a_run(
        30_000, "calibrate {run} --metric exact_match --labels human", each(labelled)
    ),
    "estimate": Case(30_000, each(answer), "general_quality", with_options("--estimate")),
    "rubrics": Case(500, each(answer), commands=("rubrics {data} --output {run}.jsonl {judge}",)),
    "infer": Case(
        700,
        each(lambda writer: {"prompt": writer.text(20)}),
        commands=("infer {data} --output {run}.jsonl {model}",),
    ),
}

# These go through every interface.
EVERYWHERE = {
    "text": Case(8000, each(Writer.pair, 20), TEXT_METRICS),
    "trajectories": Case(2000, each(trajectory), TRAJECTORIES),
    "rating": Case(1500, each(answer), "fluency"),
}
