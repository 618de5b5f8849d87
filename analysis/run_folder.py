"""The run folder: everything that `compare`, `calibrate`, `report` and `export` need."""

import dataclasses
import glob
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson
import pyarrow as pa

from ..core.case import Batch
from ..core.errors import ErrorKind, RowError, UsageError
from ..core.result import MetricInfo, Scale
from ..core.storage import LocalStorage, Storage, read_bytes, write_bytes
from .parts import Part, from_parquet, to_parquet

FORMAT = 1
PART_NAME = "[0-9]" * 10 + ".parquet"
SCRATCH = ".scratch"
PLAN = f"{SCRATCH}/plan.json"  # how many rows and batches a remote job has found
TABLES = ".tables"  # copies of bq:// data
LOCK = ".lock"
SERVER = "server"  # in a run's identity: one name can mean another model on another server
CASE_GROUP_ROWS = 256  # the report unpacks a whole group for each row that it shows
CONCLUSIONS = ("summary.json", "report.html")


@dataclass(frozen=True)
class Manifest:
    """`run.json`: what the run is. It is written before any result."""

    candidates: tuple[str, ...]  # the first is the baseline
    metrics: tuple[MetricInfo, ...]
    sources: tuple[str, ...] = ()
    judge: str | None = None
    slice_by: tuple[str, ...] = ()
    cluster_by: str | None = None
    require: tuple[str, ...] = ()
    max_error_rate: float = 0.01
    started: str = ""  # ISO 8601
    batch_rows: int = 0
    batch_megabytes: int = 1
    identity: dict[str, Any] = field(default_factory=dict)  # what must match for a run to resume

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **dataclasses.asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Manifest":
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        del values["format"]
        values["metrics"] = tuple(
            MetricInfo(**m | {"scale": Scale(**m["scale"]), "candidates": tuple(m["candidates"])})
            for m in stored["metrics"]
        )
        return cls(**values)


@dataclass(frozen=True)
class RunFolder:
    path: str
    storage: Storage = field(default_factory=LocalStorage)

    def file(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    def match(self, pattern: str) -> list[str]:
        return self.storage.match(glob.escape(self.file("")) + pattern)

    def has(self, name: str) -> bool:
        return self.storage.version(self.file(name)) is not None

    def read_json(self, name: str) -> Any:
        """One of the folder's JSON files, refused if a newer rubricbeam wrote it."""
        try:
            stored = orjson.loads(read_bytes(self.storage, self.file(name)))
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(f"{self.path} holds no finished run: it has no {name}.") from None
        except orjson.JSONDecodeError as error:
            raise UsageError(f"{self.file(name)} is damaged: {error}.") from None
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise UsageError(f"{self.file(name)} is not in rubricbeam's run format {FORMAT}.")
        return stored

    def write_json(self, name: str, value: dict[str, Any]) -> None:
        options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        text = orjson.dumps({"format": FORMAT, **value}, option=options)
        write_bytes(self.storage, self.file(name), text)

    def manifest(self) -> Manifest:
        return Manifest.from_json(self.read_json("run.json"))

    def summary(self) -> dict[str, Any]:
        return self.read_json("summary.json")

    def own_files(self) -> list[str]:
        """What rubricbeam wrote here, `run.json` last. Anything else is the user's."""
        parts = (f"results/{PART_NAME}", f"cases/{PART_NAME}", "results/.swap.lock")
        drafts = (".*.draft", "results/.*.draft", "cases/.*.draft")
        patterns = (*CONCLUSIONS, *parts, *drafts, f"{SCRATCH}/**", f"{TABLES}/**", "run.json")
        return [path for pattern in patterns for path in self.match(pattern)]

    def clear(self) -> None:
        files = self.own_files()
        # While any other is left, run.json must show that it is ours.
        self.storage.delete(files[:-1])
        self.storage.delete(files[-1:])

    def clear_scratch(self) -> None:
        self.storage.delete(self.match(f"{SCRATCH}/**"))

    def batch_ids(self) -> list[str]:
        """The batches that have results, in the order of their rows."""
        paths = self.match(f"results/{PART_NAME}")
        return [path.removesuffix(".parquet")[-10:] for path in paths]

    def part_file(self, batch_id: str) -> str:
        return self.file(f"results/{batch_id}.parquet")

    def read_part(self, batch_id: str) -> Part:
        return Part.from_bytes(read_bytes(self.storage, self.part_file(batch_id)))

    def write_batch(self, batch: Batch) -> None:
        # One at a time: each result of orjson holds on to kilobytes, however short it is.
        rows = map(orjson.dumps, batch.rows)
        table = pa.table({"data": pa.array(rows, pa.large_binary(), size=len(batch.rows))})
        notes = {
            "errors": [[at, error.kind, error.message] for at, error in batch.errors.items()],
            "source": batch.source,
            "media_root": batch.media_root,
        }
        stored = to_parquet(table, notes, group_rows=CASE_GROUP_ROWS)
        write_bytes(self.storage, self.file(f"cases/{batch.id}.parquet"), stored)

    def read_batch(self, batch_id: str) -> Batch:
        table, notes = from_parquet(
            read_bytes(self.storage, self.file(f"cases/{batch_id}.parquet"))
        )
        return Batch(
            first_row=int(batch_id),
            rows=[orjson.loads(row) for row in table["data"].to_pylist()],
            errors={at: RowError(ErrorKind(kind), text) for at, kind, text in notes["errors"]},
            source=notes["source"],
            storage=self.storage,
            media_root=notes["media_root"],
        )

    def __iter__(self) -> Iterator[tuple[Batch, Part]]:
        """The whole run in order, a batch at a time."""
        rows = 0
        for batch_id in self.batch_ids():
            try:
                batch, part = self.read_batch(batch_id), self.read_part(batch_id)
            except (FileNotFoundError, pa.ArrowInvalid):
                raise self._damaged(f"{batch_id}.parquet is missing or damaged") from None
            rows += len(batch.rows)
            yield batch, part
        if self.has("summary.json") and rows != (counted := self.summary()["rows"]):
            raise self._damaged(f"it has results for {rows:,} rows of {counted:,}")

    def _damaged(self, problem: str) -> UsageError:
        return UsageError(f"{self.path} is not whole: {problem}. Run it again to complete it.")
