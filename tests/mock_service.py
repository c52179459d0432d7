"""A stand-in for a paid service. Its queue is a folder, so it outlives the process that uses it."""

import json
import os
import signal
from pathlib import Path

import numpy as np
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.providers import BackendV2, Options
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.exceptions import RuntimeJobMaxTimeoutError
from qiskit_ibm_runtime.options_models import SamplerOptions

_STATES = {"ERROR": "ERROR", "too long": "ERROR", "CANCELLED": "CANCELLED"}


class Service:
    """Runs jobs in Aer. `faults` maps the number of a job to what goes wrong with it."""

    def __init__(self, folder, faults=None):
        self.folder, self.faults = Path(folder), faults or {}
        self.folder.mkdir(exist_ok=True)

    @property
    def bills(self):
        """What each job cost, in order."""
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("*.json"))]

    def sampler(self, mode=None):
        """Takes the place of the runtime's `SamplerV2`."""
        self.options = SamplerOptions()
        return self

    def run(self, pubs, shots):
        number = len(self.bills) + 1
        fault = self.faults.get(number)
        if fault == "refused":
            del self.faults[number]
            raise ConnectionError("the request was lost")
        # Shots follow from the circuits alone, so broken and unbroken runs can be compared.
        result = SamplerV2(seed=1).run(pubs, shots=shots).result()
        np.savez(self.folder / f"{number:04}.npz", *(pub.data.c.array for pub in result))
        bill = {
            "shots": sum(pub.data.c.size for pub in result) * shots,
            "bits": [pub.data.c.num_bits for pub in result],
            "state": _STATES.get(fault, "DONE"),
            "tags": self.options.environment.job_tags if hasattr(self, "options") else [],
        }
        (self.folder / f"{number:04}.json").write_text(json.dumps(bill))
        if fault == "unanswered":
            raise ConnectionError("the reply was lost")
        if fault == "killed while sending":
            os.kill(os.getpid(), signal.SIGKILL)
        return self.job(str(number))

    def job(self, name):
        return Job(self, int(name))

    def jobs(self, job_tags, instance):
        tagged = [{*job_tags} <= {*bill["tags"]} for bill in self.bills]
        return [Job(self, int(at) + 1) for at in np.flatnonzero(tagged) if instance == "second"]


class Job:
    def __init__(self, service, number):
        self.service, self.number, self.bill = service, number, service.bills[number - 1]

    def job_id(self):
        return str(self.number)

    def status(self):
        return self.bill["state"]

    def result(self):
        fault = self.service.faults.pop(self.number, None)
        if fault == "killed while queued":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "too long":
            raise RuntimeJobMaxTimeoutError("Job ran longer than maximum execution time")
        if fault == "offline" or self.status() != "DONE":
            raise RuntimeError(f"job {self.number} gave no result")
        if fault == "empty":
            return None
        with np.load(self.service.folder / f"{self.number:04}.npz") as file:
            arrays = map(BitArray, file.values(), self.bill["bits"])
            return PrimitiveResult([SamplerPubResult(DataBin(c=a, shape=a.shape)) for a in arrays])


class PaidBackend(BackendV2):
    """A backend that ketnet does not know to be a simulator. `seed` draws its calibration."""

    max_circuits = None
    token = "secret-token"
    _instance = "second"  # as in an account with several instances

    def __init__(self, service, seed=0):
        super().__init__(name="paid_mock")
        self.service, self._target = service, GenericBackendV2(4, seed=seed).target

    @property
    def target(self):
        return self._target

    @classmethod
    def _default_options(cls):
        return Options()

    def run(self, run_input, **options):
        raise AssertionError("jobs go through a sampler")


def fit(folder, faults=None, calibration=0, checkpoint=True, **options):
    """Train a small network on the mock. The runtime's `SamplerV2` is replaced meanwhile."""
    from unittest.mock import patch

    import ketnet as kn

    service = Service(Path(folder, "service"), faults)
    backend = PaidBackend(service, calibration)
    device = kn.devices.Sampler(backend, 32, "spsa", journal=Path(folder, "journal"), **options)
    data, _ = kn.datasets.random_unitary(qubits=1, train=1, test=1, seed=0)
    saved = Path(folder, "checkpoint.npz") if checkpoint else None
    with patch("qiskit_ibm_runtime.SamplerV2", service.sampler), patch("time.sleep"):
        return kn.train(kn.CanDQNN([1, 1], seed=0), data, epochs=7, device=device, checkpoint=saved)
