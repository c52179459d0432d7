"""Where batches run: in this process, or on the workers of a Dask scheduler."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import ketnet
from ketnet.errors import InputError, TrainingError
from ketnet.studies.batches import Batch, failure, run_batch
from ketnet.studies.store import Outcome

_CONNECT_SECONDS = 3


class Local:
    """This machine. Training itself spreads each batch over the cores."""

    slots = 1

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Outcome]]:
        """The outcomes of each batch."""
        return map(run_batch, batches)


class Cluster:
    """A Dask cluster. A batch carries its data out and its results back, so no files are shared."""

    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def slots(self) -> int:
        """The number of batches that the workers can run at once."""
        return sum(self.client.nthreads().values())

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Outcome]]:
        """The outcomes of each batch, as they come. Dask reruns the batches of a lost worker."""
        import cloudpickle
        from distributed import KilledWorker, as_completed

        waiting, arrivals = iter(batches), as_completed(loop=self.client.loop)
        sent: dict[Any, Batch] = {}
        run_packed = _worker_function()
        try:
            while True:
                # Few batches are under way at a time, so memory does not grow with the sweep.
                for batch in itertools.islice(waiting, max(0, 2 * self.slots + 2 - len(sent))):
                    future = self.client.submit(
                        run_packed, cloudpickle.dumps(batch), ketnet.__version__, pure=False
                    )
                    sent[future] = batch
                    arrivals.add(future)
                if not sent:
                    return
                future = next(arrivals)
                batch = sent.pop(future)
                try:
                    outcomes = future.result()
                except KilledWorker as error:
                    outcomes = [failure(run, error) for run in batch]
                except (ImportError, AttributeError) as error:
                    raise InputError(
                        f"scheduler: a worker cannot load the study ({error}); give the workers "
                        "the same packages as this machine"
                    ) from None
                yield outcomes
        except (OSError, CancelledError) as error:
            raise TrainingError(
                "the scheduler was lost; finished runs are kept, so run the same sweep again"
            ) from error


def _worker_function() -> Callable[[bytes, str], list[Outcome]]:
    # A nested function is sent by value, so the scheduler never has to import ketnet or JAX.
    def ketnet_batch(packed: bytes, version: str) -> list[Outcome]:
        import pickle

        import ketnet

        if ketnet.__version__ != version:
            raise ImportError(f"it has ketnet {ketnet.__version__}, not {version}")
        from ketnet.studies.batches import run_batch

        return run_batch(pickle.loads(packed))

    return ketnet_batch


@contextmanager
def executor(scheduler: Any) -> Iterator[Local | Cluster]:
    """The executor for None, a scheduler's address, or a Dask client or cluster."""
    if scheduler is None:
        yield Local()
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scheduler: needs Dask; pip install 'ketnet[cluster]'") from None
    if isinstance(scheduler, Client):
        yield Cluster(scheduler)
        return
    if not scheduler or not (isinstance(scheduler, str) or hasattr(scheduler, "scheduler_address")):
        raise InputError(
            f"scheduler: expected an address such as tcp://HOST:8786, or a Dask client or "
            f"cluster, got {scheduler!r}"
        )
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"scheduler: cannot reach a Dask scheduler at {scheduler} ({error}); expected the "
            "address that `dask scheduler` prints, such as tcp://HOST:8786"
        ) from None
    try:
        yield Cluster(client)
    finally:
        while client.status == "connecting":  # closing it now would print Dask's tracebacks
            time.sleep(0.1)
        client.close()
