"""Columns that are named after a run, and so were not renamed when its rows were read."""

from collections.abc import Iterable, Sequence

from ..core.case import Row
from ..core.errors import UsageError, suggestion
from ..core.names import ABSENT, cell_of


class NamedColumns:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self.missing = set(self.names)
        self.seen: set[str] = set()  # to suggest from

    def add_to(self, rows: Sequence[Row]) -> None:
        """Gives the rows these columns under the names as they were spelled."""
        if self.missing:
            self.seen.update(*rows)
        for name in self.names:
            for row in rows:
                try:
                    cell = cell_of(row, name)
                except ValueError as error:
                    raise UsageError(f"In the run's data, {error}. Spell it exactly.") from None
                if cell is not ABSENT:
                    row[name] = cell
                    self.missing.discard(name)

    def refuse_missing(self, owner: str) -> None:
        for name in sorted(self.missing):
            raise UsageError(f"{owner} has no column '{name}'.{suggestion(name, self.seen)}")
