"""One file as it is being read: its bytes and its text."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from typing import BinaryIO, TextIO, cast

from isal import igzip, isal_zlib

from ..core.errors import UsageError
from ..core.storage import Storage
from .files import CONTAINERS, NAMED_ONLY, ending_of, is_gzipped
from .reading import Reading

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5", "euc-jp", "cp866", "koi8-r"),
)
# Left out, these would pass for Windows code pages. They are too like those to be trusted.
LOOKALIKES = ("mac-roman", "cp850", "cp852", "iso8859-2")
SAMPLE_BYTES = 16 << 20
SAMPLE_ACCENTED = 200_000  # bytes: as many as chardet looks at
WEAK, CONFIDENT = 0.15, 0.5
CLOSE = 0.95  # of the best guess's confidence


@dataclass
class Source:
    path: str
    reading: Reading
    storage: Storage
    notes: list[str] = field(default_factory=list)  # choices that the user should hear of

    def __post_init__(self) -> None:
        self.container = (CONTAINERS | NAMED_ONLY).get(ending_of(self.path), "")
        if not self.container:
            raise UsageError(
                f"{self.path}: the name does not say what kind of file it is. "
                f"Save it as one of {', '.join(CONTAINERS)}, gzipped or not."
            )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file's bytes, decompressed."""
        with ExitStack() as stack:
            try:
                file = stack.enter_context(self.storage.open(self.path))
                if is_gzipped(self.path):
                    file = cast(BinaryIO, stack.enter_context(igzip.IGzipFile(fileobj=file)))
                yield file
            except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
                raise UsageError(f"{self.path} cannot be opened: {error}.") from None
            except (gzip.BadGzipFile, EOFError, isal_zlib.error) as error:  # pyright: ignore[reportGeneralTypeIssues]
                raise UsageError(f"{self.path} is not a whole gzip file: {error}.") from None

    @cached_property
    def encoding(self) -> str:
        name = codecs.lookup(self.reading.encoding or self._detected_encoding()).name
        return "utf-8-sig" if name in ("utf-8", "ascii") else name

    def _detected_encoding(self) -> str:
        with self.open() as file:
            unicode = json.detect_encoding(start := file.read(4))
            if unicode != "utf-8" or self.container in ("json", "jsonl"):  # JSON has no code pages
                return unicode
            lines = (start + file.read(SAMPLE_BYTES)).splitlines(keepends=True)
        # Plain ASCII lines fit every encoding, and would drown the few that tell.
        sample = b"".join(filterfalse(bytes.isascii, lines))[:SAMPLE_ACCENTED]
        name = _safe_guess(sample) or "utf-8"  # whose first wrong byte asks for --encoding
        if not name.lower().startswith(("utf", "ascii")):
            self.notes.append(f"Reading {self.path} as {name}; --encoding names another encoding.")
        return name

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """The file's text, with its line ends as they are."""
        encoding = self.encoding
        with self.open() as file:
            try:
                yield io.TextIOWrapper(file, encoding, newline="")
            except UnicodeError as error:
                raise UsageError(f"{self.path}: {wrong_encoding(error)}.") from None


def _safe_guess(sample: bytes) -> str | None:
    """chardet's guess, unless another reading is about as likely."""
    import chardet

    best, *rivals = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=ENCODINGS + LOOKALIKES, compat_names=False
    )
    name, confidence = best["encoding"], best["confidence"]
    if not name or name.startswith("utf"):
        return name
    close = [r["encoding"] for r in rivals if CLOSE * confidence <= r["confidence"]]
    if confidence < WEAK:  # on a few accents, chardet ranks code pages almost by chance
        close.append("cp1252")
    readings = {sample.decode(each or name, "replace") for each in (name, *close)}
    is_doubtful = confidence < CONFIDENT and len(readings) > 1
    return None if name in LOOKALIKES or is_doubtful or _is_damaged_utf8(sample) else name


def _is_damaged_utf8(sample: bytes) -> bool:
    """One stray byte makes chardet rule UTF-8 out."""
    text = sample.decode(errors="replace")
    return 0 < 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore"))


def wrong_encoding(error: UnicodeError) -> str:
    problem = f"the text cannot be decoded ({error})"
    if isinstance(error, UnicodeDecodeError):
        around = error.object[max(error.start - 20, 0) : error.end + 20]
        problem = f"the text {repr(around)[1:]} is not {error.encoding.upper()}"
    return (
        f"{problem}. Save the file as UTF-8, or name its encoding: --encoding cp1252 for Windows "
        "in Western Europe and the Americas, or cp1250, cp1251, cp932, gbk, mac_roman and so on"
    )
