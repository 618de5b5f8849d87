"""Taking a run folder: alone, and only for the run that it already holds."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from filelock import FileLock, Timeout

from ..analysis.run_folder import CONCLUSIONS, LOCK, PART_NAME, SERVER, Manifest, RunFolder
from ..core.errors import ErrorKind, UsageError
from ..core.storage import is_remote
from .lease import Lease, folder_busy

if TYPE_CHECKING:
    from .job import Job

DECLINED = (ErrorKind.BLOCKED, ErrorKind.TOO_LONG)  # no rerun asks again, but a new server must


@contextmanager
def locked(
    folder: RunFolder, launch: str = "", beam_args: Sequence[str] = ()
) -> Iterator[Lease | None]:
    """A killed run never blocks its retry: the system drops a lock, and a lease runs out."""
    lease = Lease(folder, launch, beam_args) if is_remote(folder.path) else None
    lock = lease or FileLock(folder.file(LOCK), timeout=0)
    try:
        if not lease:
            os.makedirs(folder.path, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise folder_busy(folder) from None
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"Cannot use {folder.path} as a folder: {reason}.") from None
    try:
        yield lease
    finally:
        lock.release()


def begin(job: "Job") -> Manifest:
    """Start the run or resume it; returns the manifest as it now stands in the folder."""
    folder, manifest = job.folder, job.manifest
    if job.is_judged and not (job.judge.embedded or job.judge.function):
        identity = manifest.identity | {SERVER: job.judge.server}
        manifest = dataclasses.replace(manifest, identity=identity)
    if not _holds_a_run(folder):
        if theirs := folder.own_files():
            raise UsageError(
                f"{theirs[0]} is in the way, and no run of rubricbeam wrote it. "
                "Choose another --output."
            )
    elif job.options.overwrite:
        folder.clear()
    else:
        stored = folder.manifest()
        if differences := list(_differences(stored.identity, manifest.identity)):
            raise UsageError(
                f"{folder.path} holds another run: {'; '.join(differences)}. "
                "Choose another --output, or add --overwrite to replace it."
            )
        server = stored.identity.get(SERVER)  # format 1 does not require it
        if server and server != job.judge.server and not job.options.judge_moved:
            _leave_server(job, server)
        kept = {
            name: getattr(stored, name) for name in ("started", "batch_rows", "batch_megabytes")
        }
        manifest = dataclasses.replace(manifest, **kept)
        # Otherwise a launch that dies would leave an earlier launch's verdict standing.
        folder.storage.delete([folder.file(name) for name in CONCLUSIONS if folder.has(name)])
    folder.write_json("run.json", manifest.to_json())
    return manifest


def _leave_server(job: "Job", server: str) -> None:
    """Free only while that server has answered no row, as after a mistyped address."""
    declined = []
    for file in job.folder.match(f"{job.batch_folder}/{PART_NAME}"):
        try:
            outcomes = job.outcomes_of_calls(Path(file).stem)
        except pa.ArrowInvalid:  # cut short, so it holds nothing that will be kept
            continue
        if None in outcomes:
            raise UsageError(
                f"{job.folder.path} holds answers of {job.judge.spec} at {server}, and this run "
                f"would add those of {job.judge.server}. If the same model has moved there, add "
                f"--{job.role}_moved. Otherwise go back to the first address, choose another "
                "--output, or add --overwrite to start afresh."
            )
        if not outcomes.isdisjoint(DECLINED):
            declined.append(file)
    job.folder.storage.delete(declined)


def _holds_a_run(folder: RunFolder) -> bool:
    return folder.has("run.json") and "identity" in folder.read_json("run.json")


def _differences(stored: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in stored | new:
        before, now = stored.get(name), new.get(name)
        if before == now or name == SERVER:
            continue
        if name == "data":
            yield "the content of the data differs"
        elif before is None:
            yield f"it has no {name}"
        elif now is None:
            yield f"it also has {name} ({before})"
        else:
            yield f"its {name} is {before}, not {now}"
