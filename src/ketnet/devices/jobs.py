"""Running jobs so that no result is lost, invented or paid for twice."""

import secrets
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from ketnet.errors import DeviceError
from ketnet.storage.archive import read_archive, write_archive

_FORMAT, _VERSION = "ketnet job", 1


class Job(NamedTuple):
    """Circuits that are submitted together.

    Attributes:
        name: A digest of what is asked for, which is the same when a run is repeated.
        pubs: The circuits with their parameter values.
        sizes: The number of circuits in each pub.
        shots: The shots of each circuit.
    """

    name: str
    pubs: list[Any]
    sizes: list[int]
    shots: int


class Entry(NamedTuple):
    """What is known of a job: it is `sending` under a tag, `pending`, `failed` or `done`."""

    state: str
    tag: str | None = None
    id: str | None = None
    bits: list[np.ndarray] | None = None


class Journal:
    """One file for each job in a folder. Without a folder, the jobs of unfinished batches only."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.unfinished: dict[str, Entry] = {}

    def lock(self) -> Any:
        """Make a second process on the same folder wait, and so find the first one's results."""
        if self.folder is None:
            return nullcontext()
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def path(self, name: str) -> Path | None:
        """The file of a job."""
        return self.folder and self.folder / f"{name}.npz"

    def get(self, name: str) -> Entry | None:
        """The latest entry of a job."""
        path = self.path(name)
        if name in self.unfinished or path is None or not path.exists():
            return self.unfinished.get(name)
        header, arrays = read_archive(path, _FORMAT, _VERSION)
        bits = [arrays[f"pub{number}"] for number in range(len(arrays))]
        return Entry(header["state"], header["tag"], header["id"], bits)

    def put(self, name: str, entry: Entry) -> None:
        """Record an entry. It stays in memory even if the disk is full."""
        self.unfinished[name] = entry
        if path := self.path(name):
            header = {"state": entry.state, "tag": entry.tag, "id": entry.id}
            arrays = {f"pub{number}": bits for number, bits in enumerate(entry.bits or ())}
            write_archive(path, {"format": _FORMAT, "version": _VERSION, **header}, arrays)


@dataclass
class Queue:
    """Submits jobs, waits for them, and tries again where that is safe.

    Attributes:
        send: Submits a job under a tag, and returns the service's handle.
        retrieve: Finds a handle by its id, if the service can.
        search: Lists the handles that carry a tag, if the service can.
        paid: Whether sending a job twice would cost money.
        retries: The further attempts at each job.
        pause: The seconds before the first further attempt. They double each time.
        budget: The most shots to submit, or None.
        spent: The shots submitted so far, without those of failed jobs.
    """

    send: Callable[[Job, str], Any]
    retrieve: Callable[[str], Any] | None
    search: Callable[[str], list[Any]] | None
    journal: Journal
    paid: bool
    retries: int
    pause: float
    budget: int | None
    spent: int = 0
    _replayed: bool = False
    _handles: dict[str, Any] = field(default_factory=dict)

    def run(self, jobs: list[Job]) -> list[list[np.ndarray]]:
        """For each job and pub, the packed bits of shape `(circuits, shots, bytes)`."""
        with self.journal.lock():
            entries = [self.journal.get(job.name) for job in jobs]
            fresh = [job for job, entry in zip(jobs, entries, strict=True) if _is_new(entry)]
            self._afford(sum(map(_cost, fresh)))
            if len(fresh) < len(jobs) and self.journal.folder and not self._replayed:
                self._replayed = True
                print(f"ketnet: reusing earlier jobs from {self.journal.folder}", file=sys.stderr)
            for job in fresh:  # all wait in the device's queue together
                self._persist(job, self._handle)
            results = [self._persist(job, self._result) for job in jobs]
        for job in jobs:
            self.journal.unfinished.pop(job.name, None)
        return results

    def _afford(self, shots: int) -> None:
        if self.budget is not None and self.spent + shots > self.budget:
            raise DeviceError(
                f"the next {shots:,} shots would exceed max_shots={self.budget:,}, "
                f"of which {self.spent:,} are spent"
            )

    def _persist(self, job: Job, action: Callable[[Job], Any]) -> Any:
        for attempt in range(self.retries + 1):
            time.sleep(self.pause * (2**attempt // 2))
            try:
                return action(job)
            except DeviceError:
                raise
            except Exception as error:  # a service can raise anything
                fault = error
        kept = f"; finished jobs are kept in {self.journal.folder}" if self.journal.folder else ""
        tries = self.retries + 1
        raise DeviceError(f"a job failed {tries} times, last with {_named(fault)}{kept}") from fault

    def _handle(self, job: Job) -> Any:
        """The job at the service: the one already there if there is one, or else a new one."""
        if job.name not in self._handles:
            entry = self.journal.get(job.name)
            handle = None if entry is None or _is_new(entry) else self._recover(job, entry)
            self._handles[job.name] = self._submit(job) if handle is None else handle
            self.journal.put(job.name, Entry("pending", id=self._handles[job.name].job_id()))
        return self._handles[job.name]

    def _submit(self, job: Job) -> Any:
        self._afford(_cost(job))
        tag = f"ketnet-{secrets.token_hex(12)}"
        self.journal.put(job.name, Entry("sending", tag))
        try:
            handle = self.send(job, tag)
        except Exception as error:
            # The job may have arrived all the same, which the next attempt asks first.
            if self.paid and self.search is None:
                raise DeviceError(f"{_named(error)}; {self._unknown(job, None)}") from error
            raise
        self.spent += _cost(job)
        return handle

    def _recover(self, job: Job, entry: Entry) -> Any:
        if entry.id and self.retrieve:
            return self.retrieve(entry.id)
        if entry.tag and self.search:
            found = self.search(entry.tag)
            self.spent += _cost(job) * bool(found)
            return found[0] if found else None
        if self.paid:
            raise DeviceError(self._unknown(job, entry.id))
        return None  # a local simulation ends with its process

    def _unknown(self, job: Job, name: str | None) -> str:
        advice = f"delete {self.journal.path(job.name)} to send it again"
        if name is None:
            return f"a job may have reached the device, but cannot be looked up; {advice}"
        return f"job {name} is at the device, but cannot be looked up; pass retrieve=, or {advice}"

    def _result(self, job: Job) -> list[np.ndarray]:
        entry = self.journal.get(job.name)
        if entry is not None and entry.state == "done":
            return entry.bits or []
        handle = self._handle(job)
        try:
            result = handle.result()
        except Exception as error:
            if (state := _state(handle)) not in ("ERROR", "CANCELLED"):
                raise  # only the connection failed, and the job itself is asked again
            del self._handles[job.name]
            self.journal.put(job.name, Entry("failed", id=handle.job_id()))
            if type(error).__name__ == "RuntimeJobMaxTimeoutError":  # its time is charged
                raise DeviceError(
                    f"job {handle.job_id()} ran out of device time; lower job_shots"
                ) from error
            self.spent = max(0, self.spent - _cost(job))
            if state == "CANCELLED":
                raise DeviceError(f"job {handle.job_id()} was cancelled") from error
            raise
        bits = _unpack(result, job, handle.job_id())
        del self._handles[job.name]
        self.journal.put(job.name, Entry("done", id=handle.job_id(), bits=bits))
        return bits


def _named(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _is_new(entry: Entry | None) -> bool:
    return entry is None or entry.state == "failed"


def _cost(job: Job) -> int:
    return sum(job.sizes) * job.shots


def _state(handle: Any) -> str:
    """The runtime gives a job's state as text, and Qiskit as an enumeration."""
    status = handle.status() if hasattr(handle, "status") else "ERROR"
    return str(getattr(status, "name", status))


def _unpack(result: Any, job: Job, name: str) -> list[np.ndarray]:
    try:
        arrays = [pub.data.c for pub in result]
        found = [(array.size, array.num_bits) for array in arrays if array.num_shots]
    except (TypeError, AttributeError):
        arrays, found = [], []
    asked = [(size, pub[0].num_clbits) for size, pub in zip(job.sizes, job.pubs, strict=True)]
    if found != asked:
        raise DeviceError(f"job {name}: expected (circuits, bits) of {asked}, got {found}")
    return [array.array.reshape(array.size, array.num_shots, -1) for array in arrays]
