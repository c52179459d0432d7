"""Aer behind the `SamplerV2` interface, tuned for many small noisy circuits."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit_aer import AerSimulator

from ketnet.devices.noise import Noise
from ketnet.devices.transpiling import instructions

#: Up to this many qubits, one density matrix is cheaper than a trajectory for each shot.
_DENSE_QUBITS = 10
_DENSE = {"method": "density_matrix", "fusion_threshold": 1, "fusion_max_qubit": 2}


class AerSampler(BaseSamplerV2):
    """Unlike Aer's own sampler it unpacks counts, not single shots, so its shots come sorted."""

    def __init__(self, noise: Noise, seed: int) -> None:
        self.noise, self.seed = noise, seed

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> "AerJob":
        """Start one simulation of all pubs, whose circuits each have a register `c`."""
        checked = [SamplerPub.coerce(pub, shots) for pub in pubs]
        circuits = [pub.circuit for pub in checked]
        model = self.noise.model(circuits)
        width = max(len({q for _, place in instructions(one) for q in place}) for one in circuits)
        options = _DENSE if width <= _DENSE_QUBITS and not model.is_ideal() else {}
        simulator = AerSimulator(noise_model=model, max_parallel_experiments=0, **options)
        binds = [
            dict(zip(one.parameters, pub.parameter_values.as_array().T, strict=True))
            for one, pub in zip(circuits, checked, strict=True)
        ]
        job = simulator.run(circuits, parameter_binds=binds, shots=shots, seed_simulator=self.seed)
        return AerJob(job, checked)


class AerJob:
    """A running simulation. It has no `status`, so any failure is final."""

    def __init__(self, job: Any, pubs: list[SamplerPub]) -> None:
        self.job, self.pubs, self.job_id = job, pubs, job.job_id

    def result(self) -> PrimitiveResult:
        """Wait for the shots."""
        result = self.job.result()
        if not result.success:
            raise RuntimeError(f"Aer: {result.status}")
        counts, results = (one.data.counts for one in result.results), []
        for pub in self.pubs:
            bits, rows = pub.circuit.num_clbits, []
            for _, tally in zip(range(pub.size), counts, strict=False):
                words = [list(int(outcome, 16).to_bytes(-(-bits // 8))) for outcome in tally]
                rows.append(np.repeat(np.array(words, np.uint8), list(tally.values()), axis=0))
            array = BitArray(np.reshape(rows, (*pub.shape, *rows[0].shape)), bits)
            results.append(SamplerPubResult(DataBin(c=array, shape=pub.shape)))
        return PrimitiveResult(results)
