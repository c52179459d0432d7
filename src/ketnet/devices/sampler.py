"""Costs from shots, through Qiskit's `SamplerV2` interface: in Aer or on a real device."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from qiskit.exceptions import QiskitError

from ketnet.devices import gradients, ibm
from ketnet.devices import shots as batching
from ketnet.devices.aer import AerSampler
from ketnet.devices.backends import as_backend, runs_locally
from ketnet.devices.base import Request
from ketnet.devices.experiments import Experiment
from ketnet.devices.jobs import Job, Journal, Queue
from ketnet.devices.probes import Batch, CircuitDevice
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.limits import require_memory
from ketnet.quantum.tree import is_traced
from ketnet.storage.atomic import FilePath

#: A real device's default budget and journal.
_BUDGET, _JOURNAL = 10_000_000, "ketnet-journal"
_REST = 250e-6  # seconds between two shots, for a backend that does not say


class Sampler(CircuitDevice):
    """A device that estimates every cost and gradient from shots.

    Each step is one batch of circuits. Its price is printed before the first job.

    Args:
        backend: A Qiskit backend, real or fake, or the name of a simulated one.
        shots: The shots of each circuit.
        gradient: `shift` for the exact shift rule, `differences` for equation 4.8, or `spsa`. The
            default is `shift`, and `spsa` for general unitary gates.
        max_shots: The most shots that this object may submit. A real device has 10 million by
            default, and a simulated one no limit.
        journal: A folder that keeps every job and result, so that a repeated run pays for none
            twice. A real device has `ketnet-journal` by default.
        layout: The physical qubits to start on: the network's, then the targets'.
        sampler: Your own `SamplerV2` on `backend`, which is used as given.
        mitigate: Undo readout errors, as measured by two more circuits in each batch.
        epsilon: The step of `differences` and `spsa`.
        retries: The further attempts at a job that fails.
        job_shots: The most shots in one job; by default IBM's limit.
        retrieve: Gives the job with an id. By default, the `job` method of the backend's service.
        noise_model: For a simulated backend, Aer's `NoiseModel` in place of its calibration.
        can_gate: `short` for three CX gates in a CAN gate, or `thesis` for six.
        reuse_qubits: Reset discarded qubits and use them again.
        seed: The seed of simulated shots and of SPSA.
    """

    traceable = False
    watch_every = 5

    def __init__(
        self,
        backend: Any,
        shots: int = 1024,
        gradient: str | None = None,
        max_shots: int | None = None,
        journal: FilePath | None = None,
        layout: Any = None,
        sampler: Any = None,
        *,
        mitigate: bool = False,
        epsilon: float = 0.1,
        retries: int = 3,
        job_shots: int = ibm.JOB_SHOTS,
        retrieve: Callable[[str], Any] | None = None,
        noise_model: Any = None,
        can_gate: str = "short",
        reuse_qubits: bool = False,
        seed: int = 0,
    ) -> None:
        self.backend, self.sampler = as_backend(backend), sampler
        self.simulated = runs_locally(self.backend, sampler)
        if noise_model is not None and (sampler is not None or not self.simulated):
            raise InputError("noise_model: expected a simulated backend and no sampler with it")
        super().__init__(self.backend, noise_model, layout, can_gate, reuse_qubits, seed)
        if gradient is not None and gradient not in gradients.METHODS:
            known = ", ".join(gradients.METHODS)
            raise InputError(f"gradient: expected one of {known}, got {gradient!r}")
        self.gradient, self.epsilon = gradient, positive_number(epsilon, "epsilon")
        self.shots, self.mitigate = whole_number(shots, "shots"), bool(mitigate)
        limit = whole_number(job_shots, "job_shots")
        if self.shots > limit:
            raise InputError(f"shots: expected at most the {limit:,} of one job, got {shots:,}")
        self._room = min(limit // self.shots, self.backend.max_circuits or limit)
        self._stated = 0
        # A journal must never answer for other noise, or for a real device with a simulation.
        noise = (self.hardware.fingerprint, self.noise.fingerprint()) if self.simulated else None
        self._salt = hashlib.sha256(repr((self.seed, noise)).encode()).digest()

        if not self.simulated:
            max_shots = _BUDGET if max_shots is None else max_shots
            journal = _JOURNAL if journal is None else journal
        service = None if self.simulated else getattr(self.backend, "service", None)
        self._queue = Queue(
            send=self._send,
            retrieve=retrieve or (service and service.job),
            search=partial(ibm.search, self.backend)
            if service and ibm.takes_tags(sampler)
            else None,
            journal=Journal(None if journal is None else Path(journal).absolute()),
            paid=not self.simulated,
            retries=whole_number(retries, "retries", least=0),
            pause=0 if self.simulated else 5,
            budget=None if max_shots is None else whole_number(max_shots, "max_shots"),
        )

    def __getstate__(self) -> dict[str, Any]:
        if not self.simulated:
            raise InputError(
                "device: a copy of a real Sampler would spend max_shots again, so it cannot go to "
                "another process; use n_jobs=1"
            )
        return vars(self)

    @property
    def label(self) -> str:
        kind = "simulated" if self.simulated else "real device"
        return f"{kind} {self.hardware.name}, sampled with {self.shots:,} shots"

    @property
    def stochastic(self) -> bool:
        return True

    @property
    def shots_spent(self) -> int:
        """The shots submitted so far. Those found in the journal, and failed jobs, do not count."""
        return self._queue.spent

    def announce(self, requests: Sequence[Request]) -> None:
        work = []
        for probe, rows, edges, gradient, times in requests:
            for experiment, _, weights in probe.batches(rows, edges):  # type: ignore[attr-defined]
                count = np.count_nonzero(weights) * probe.vectors  # type: ignore[attr-defined]
                count *= gradients.points(self.gradient, experiment) if gradient else 1
                work.append((experiment, times * (count + 2 * (self.mitigate and count > 0))))
        self._state(work)

    def _state(self, work: list[tuple[Experiment, int]]) -> None:
        """Print the price of some work, or refuse it."""
        circuits = int(sum(count for _, count in work))
        seconds = self.shots * sum(count * self._duration(one) for one, count in work)
        price = (
            f"{circuits:,} circuits, {circuits * self.shots:,} shots and about "
            f"{timedelta(seconds=np.ceil(seconds))} of device time on {self.label}"
        )
        budget = self._queue.budget
        if budget is not None and circuits * self.shots > budget - self.shots_spent:
            raise InputError(
                f"this would take {price}, but {budget - self.shots_spent:,} are left of "
                f"max_shots={budget:,} (--max-shots)"
            )
        print(f"ketnet: up to {price}", file=sys.stderr, flush=True)
        self._stated = circuits

    def _duration(self, experiment: Experiment) -> float:
        """The seconds of one shot."""
        rest = getattr(self.backend, "default_rep_delay", None) or _REST
        try:
            return rest + experiment.template.circuit.estimate_duration(self.hardware.target)
        except QiskitError:  # the backend states no durations
            return rest

    def _load(self, experiment: Experiment) -> Experiment:
        gradients.choose(self.gradient, experiment)
        if self.simulated:
            width = experiment.shape[1]
            require_memory(32 << width, f"simulating a circuit of {width} qubits")
        else:
            self.hardware.require_working(experiment.template.circuit)
        return experiment

    def _measure(self, parameters: Array, batches: list[Batch], key: Array) -> list[Array]:
        @jax.custom_vjp
        def measure(vectors: Array) -> list[Any]:
            return self._sample(vectors, batches, key, gradient=False)[0]

        def pull_back(jacobians: list[Any], cotangents: list[Array]) -> tuple[Array]:
            pairs = zip(cotangents, jacobians, strict=True)
            return (sum(jnp.einsum("hc,hcp->hp", *pair) for pair in pairs),)  # type: ignore[return-value]

        measure.defvjp(lambda vectors: self._sample(vectors, batches, key, True), pull_back)
        return measure(parameters)

    def _sample(
        self, parameters: Any, batches: list[Batch], key: Array, gradient: bool
    ) -> tuple[list[Any], list[Any]]:
        """Each batch's values, `(H, circuits)`, and their gradients, from one submission."""
        if is_traced(parameters, key):
            raise InputError("Sampler cannot run inside jit, vmap or scan; Noisy can")
        parameters = np.asarray(parameters, dtype=float)
        if not np.isfinite(parameters).all():
            raise InputError("parameters: expected finite numbers, got NaN or infinity")
        salt = np.asarray(jax.random.key_data(key)).tobytes() + self._salt
        salt += ibm.settings(self.sampler)
        orders, stencils = [], []
        for experiment, picks, weights in batches:
            stencil = gradients.Stencil(experiment.angles(parameters)[:, None], np.zeros((1, 0)))
            if gradient:
                seed = int.from_bytes(salt)
                stencil = gradients.stencil(
                    self.gradient, experiment, parameters, self.epsilon, seed
                )
            wanted = np.flatnonzero(weights)
            circuits = stencil.angles[..., 0].size * len(wanted)
            needed = circuits * (32 * stencil.angles.shape[-1] + 2 * self.shots)
            require_memory(needed, f"a batch of {circuits:,} circuits")
            chosen = {side: np.asarray(rows)[wanted] for side, rows in picks.items()}
            angles = experiment.with_states(stencil.angles, chosen)
            orders.append(batching.Order(experiment, angles.reshape(-1, angles.shape[-1])))
            stencils.append(stencil)

        work = [(one, len(rows) + 2 * (self.mitigate and len(rows) > 0)) for one, rows in orders]
        if (circuits := sum(count for _, count in work)) > self._stated:
            self._state(work)
        self._stated -= circuits
        means = batching.expectations(
            orders, self._queue, self.hardware, salt, self.shots, self._room, self.mitigate
        )
        values, jacobians = [], []
        for batch, stencil, mean in zip(batches, stencils, means, strict=True):
            # Circuits of weight 0 were not run, and their entries are multiplied by that weight.
            table = np.zeros((*stencil.angles.shape[:2], batch.weights.size))
            table[..., np.flatnonzero(batch.weights)] = mean.reshape(*table.shape[:2], -1)
            values.append(jnp.asarray(table[:, 0]))
            jacobians.append(table.mT @ stencil.weights)
        return values, jacobians

    def _send(self, job: Job, tag: str) -> Any:
        if self._queue.search:
            return ibm.send(self.backend, self.sampler, job, tag)
        sampler = self.sampler or AerSampler(self.noise, seed=int(job.name[:12], 16))
        return sampler.run(job.pubs, shots=job.shots)
