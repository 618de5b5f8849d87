"""Text laid out to fit a terminal."""

import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

WIDEST_PROSE = 100
LONGEST_CELL = 300  # longer than any name, but a slice's value may be a whole text
GAP = "  "
FILLER = "\0"  # no printable text holds it
Column = list[str]  # its heading, then its cells


def columns_on_screen() -> int:
    """80 where there is no terminal, as in a pipe or a notebook."""
    return max(shutil.get_terminal_size().columns, 40)


def table(rows: Sequence[Mapping[str, str]], names: int, words: Sequence[str] = ()) -> list[str]:
    """The first `names` columns say what a row is about. The rest, but `words`, are figures.

    Columns that are all blank go. Where the rest is too wide, names move up into headings; and
    figures that are too wide by themselves go on in another table.
    """
    columns = [
        [clipped(printable(cell)) for cell in (key, *(row[key] for row in rows))]
        for key in (rows[0] if rows else ())
    ]
    figures = [_padded(c, left=c[0] in words) for c in columns[names:] if any(c[1:])]
    lines = _side_by_side([*map(_padded, columns[:names]), *figures])
    if _widest(lines) <= (room := columns_on_screen()):
        return lines
    bands: list[list[Column]] = [[]]
    for figure in figures:
        if bands[-1] and _widest(_side_by_side([*bands[-1], figure])) > room - 2 * len(GAP):
            bands.append([])
        bands[-1].append(figure)
    return page(*(_under_headings(columns[:names], band, room) for band in bands)).split("\n")


def _under_headings(names: list[Column], figures: list[Column], room: int) -> list[str]:
    figure_lines = _side_by_side(figures)
    room -= _widest(figure_lines) + len(GAP)
    constant_first = sorted(names, key=lambda column: len(set(column[1:])) > 1)
    fitting = (
        (order, lifted)
        for lifted in range(len(names))
        for order in (constant_first, names)
        if len(GAP) + _widest(_in_line(order[lifted:])) <= room
    )
    names, lifted = next(fitting, (names, len(names) - 1))
    labels = [(GAP if lifted else "") + label for label in _in_line(names[lifted:])]
    width = _widest(label for label in [GAP, *labels] if _width(label) <= room)
    lines, heading = [], ""
    for at, (label, figure_line) in enumerate(zip(labels, figure_lines, strict=True)):
        if at and heading != (heading := ", ".join(column[at] for column in names[:lifted])):
            lines += wrapped(heading)
        if _width(label) > width:  # it gets a line to itself
            lines += wrapped(label.strip(), GAP if lifted else "") if at else []
            label = ""
        lines.append(label + " " * (width - _width(label)) + GAP + figure_line)
    return lines


def _in_line(names: Sequence[Column]) -> list[str]:
    return _side_by_side(list(map(_padded, names)))


def _side_by_side(columns: Sequence[Column]) -> list[str]:
    return [GAP.join(line).rstrip() for line in zip(*columns, strict=True)]


def _padded(column: Column, left: bool = True) -> Column:
    width = _widest(column)
    gaps = (" " * (width - _width(cell)) for cell in column)
    return [cell + gap if left else gap + cell for cell, gap in zip(column, gaps, strict=True)]


def wrapped(text: str, indent: str = "", hanging: int | None = None) -> list[str]:
    """Words stay whole, so that a path or a name can be copied."""
    # textwrap counts characters, so a wide one is followed by a filler while it works.
    lines = textwrap.wrap(
        "".join(c + FILLER * (_width(c) == 2) for c in printable(text)),
        min(columns_on_screen(), WIDEST_PROSE),
        initial_indent=indent,
        subsequent_indent=indent + GAP if hanging is None else " " * hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace(FILLER, "") for line in lines]


def page(*blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def printable(text: str) -> str:
    """Control characters are spelled out, so that users' text cannot drive the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def clipped(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 3] + "..."


def _widest(lines: Iterable[str]) -> int:
    return max(map(_width, lines), default=0)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) == "Mn" for c in text)
