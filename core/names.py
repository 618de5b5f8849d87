"""Columns found by what users call them: in any case and spacing, or by a dotted path."""

import re
from functools import lru_cache
from typing import Any

from .content import decoded
from .errors import UsageError

ABSENT: Any = object()


def fold(name: str) -> str:
    """A name without what varies between spellings: case, spaces, underscores, hyphens."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()


@lru_cache(maxsize=1024)
def find_name(keys: tuple[str, ...], name: str) -> str | None:
    """The key that is spelled most like `name`, if one is the same but for its spelling."""
    for spelling in (str, lambda text: text.strip().casefold(), fold):
        found = [key for key in keys if spelling(key) == spelling(name)]
        if len(found) > 1:
            raise UsageError(f"both '{found[0]}' and '{found[1]}' could be '{name}'")
        if found:
            return found[0]
    return None


def follow(value: Any, path: str) -> Any:
    """The value at a dotted path, through objects, lists and JSON text; else ABSENT."""
    value = decoded(value)
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        if path in value:
            return value[path]
        key = step if step in value else find_name(tuple(value), step)
        value = ABSENT if key is None else value[key]
    elif isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step):
        value = value[int(step)] if -len(value) <= int(step) < len(value) else ABSENT
    elif isinstance(value, list):  # docs.text: that field of every item
        return [found for item in value if (found := follow(item, path)) is not ABSENT] or ABSENT
    else:
        return ABSENT
    return follow(value, rest) if rest else value


def cell_of(row: dict[str, Any], name: str) -> Any:
    """A row's value for a name that was given after the row was read; else ABSENT."""
    if name in row:
        return row[name]
    if (key := find_name(tuple(row), name)) is not None:
        return row[key]
    return follow(row, name) if "." in name else ABSENT
