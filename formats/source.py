"""One file as it is being read: its bytes and its text."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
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
CANDIDATES = ENCODINGS + LOOKALIKES
SAMPLE_BYTES = 16 << 20
SAMPLE_WORDS = 32_000  # more than chardet looks at
# These go together: with more context, damaged UTF-8 too reaches these confidences.
CONTEXT_WORDS = 3  # of 8 bytes, on each side
CONFIDENT = 0.25
LIKELY, CLEAR_LEAD = 0.15, 1.2  # enough together, as in a short text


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
            if self.container in ("json", "jsonl"):
                return json.detect_encoding(file.read(4))  # JSON is always Unicode
            sample = _around_accents(file.read(SAMPLE_BYTES))
        import chardet

        best, *rivals = chardet.detect_all(
            sample, ignore_threshold=True, include_encodings=CANDIDATES, compat_names=False
        )
        name, doubt = best["encoding"], max((rival["confidence"] for rival in rivals), default=0)
        enough = min(CONFIDENT, max(LIKELY, CLEAR_LEAD * doubt))
        if not name or name in LOOKALIKES or best["confidence"] < enough:
            return "utf-8"  # whose first wrong byte is an error that asks for --encoding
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


def _around_accents(head: bytes) -> bytes:
    """Without the long stretches of ASCII, which fit every encoding and would drown the rest."""
    import numpy as np

    words = np.frombuffer(head, np.uint64, len(head) // 8)  # whole ones keep UTF-16 in step
    telling = np.flatnonzero(words & np.uint64(0x8080808080808080))[:SAMPLE_WORDS]
    near = np.unique(np.add.outer(telling, np.arange(-CONTEXT_WORDS, CONTEXT_WORDS + 1)))
    sample = words[near[(near >= 0) & (near < len(words))]].tobytes()
    return sample + head[words.nbytes :]


def wrong_encoding(error: UnicodeError) -> str:
    problem = f"the text cannot be decoded ({error})"
    if isinstance(error, UnicodeDecodeError):
        around = error.object[max(error.start - 20, 0) : error.end + 20]
        problem = f"the text {repr(around)[1:]} is not {error.encoding.upper()}"
    return (
        f"{problem}. Save the file as UTF-8, or name its encoding: --encoding cp1252 for Windows "
        "in Western Europe and the Americas, or cp1250, cp1251, cp932, gbk, mac_roman and so on"
    )
