"""Where in a file a row is, as messages say it."""

import re

WITHOUT_LINES = re.compile(r"\.(parquet|pq|xlsx|xlsm)(-[^./]*)?(\.gz)?$", re.IGNORECASE)


def position(path: str, number: int) -> str:
    """Both count from 1, as editors and spreadsheets do."""
    return f"{'row' if WITHOUT_LINES.search(path) else 'line'} {number}"


def place(path: str, number: int) -> str:
    return f"{path}, {position(path, number)}"
