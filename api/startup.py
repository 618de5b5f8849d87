"""The garbage collector's settings, for a process that is ours alone."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's own (700, 10, 10) searches every call in flight again and again. These search the
# young only when they outnumber a full window's objects, and the old at every third search:
# putting those off too lets memory creep.
THRESHOLDS = (400_000, 0, 0)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules live until the process ends, so searching them for garbage is time lost."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*THRESHOLDS)
        gc.enable()
