"""How a run reads its data, and the limits on a row."""

import io
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import UsageError
from ..core.places import place

MAX_ROW_BYTES = 64 << 20
MAX_DEPTH = 100
SLICE_BYTES = 1 << 20
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

# What a container holds for one row: its values, or a sentence saying why it cannot be read.
Record = dict[str, Any] | str
Numbered = tuple[int, Record]  # with the line on which it starts, or its row in a sheet or Parquet
Records = Generator[Numbered, None, None]


@dataclass(frozen=True)
class Reading:
    # Our name for a column: the user's name for it, or a dotted path.
    columns: Mapping[str, str] = field(default_factory=dict)
    candidates: tuple[str, ...] = ("response",)
    names: tuple[str, ...] = ()  # other columns that the run names: placeholders, slices, clusters
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", dict(self.columns))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise UsageError(f"--delimiter takes one character or 'tab', not {self.delimiter!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding} is not a text encoding. Examples: utf-8, cp1252."
            ) from None

    def __hash__(self) -> int:
        return hash((frozenset(self.columns.items()), self.candidates, self.names))


def too_large(path: str, line: int) -> UsageError:
    return UsageError(
        f"{place(path, line)}: the row is larger than the limit of {MAX_ROW_BYTES >> 20} MiB."
    )
