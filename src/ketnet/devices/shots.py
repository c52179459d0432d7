"""From circuits with their angles to jobs, and from the shots that come back to expectations."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile

from ketnet.devices.experiments import Experiment, through
from ketnet.devices.jobs import Job, Queue
from ketnet.devices.transpiling import Hardware, Template
from ketnet.errors import DeviceError


class Order(NamedTuple):
    """Circuits of one experiment, by the angles of their slots: `(circuits, slots)`."""

    experiment: Experiment
    angles: np.ndarray


def expectations(
    orders: list[Order],
    queue: Queue,
    hardware: Hardware,
    salt: bytes,
    shots: int,
    room: int,
    mitigate: bool,
) -> list[np.ndarray]:
    """Run all orders as one batch, in jobs of at most `room` circuits.

    Jobs are named by the logical circuits, so a run still finds them in the journal after a new
    calibration has moved it to other qubits. `salt` tells repeated measurements apart.
    """
    digest = hashlib.sha256(
        salt + repr((hardware.name, hardware.layout, shots, room, mitigate)).encode()
    )
    pubs: list[tuple[int, QuantumCircuit, np.ndarray]] = []
    for number, (experiment, angles) in enumerate(orders):
        digest.update(repr(experiment.shape).encode() + (angles.round(9) + 0.0).tobytes())
        template = experiment.template
        if mitigate and len(angles):
            pubs += [(number, one, np.empty((1, 0))) for one in _calibrations(hardware, template)]
        pubs.append((number, template.circuit, angles[:, template.order]))

    parts = _split(pubs, room)
    jobs = [
        Job(
            hashlib.sha256(digest.digest() + str(number).encode()).hexdigest()[:32],
            [(circuit, values if values.size else None) for _, circuit, values in part],
            [len(values) for _, _, values in part],
            shots,
        )
        for number, part in enumerate(parts)
    ]
    outcomes: list[list[np.ndarray]] = [[] for _ in orders]
    for part, arrays in zip(parts, queue.run(jobs), strict=True):
        for (number, _, _), bits in zip(part, arrays, strict=True):
            outcomes[number].append(bits)
    return [
        _means(order.experiment, found, mitigate) if found else np.zeros(0)
        for order, found in zip(orders, outcomes, strict=True)
    ]


def _split(pubs: list[tuple[int, QuantumCircuit, np.ndarray]], room: int) -> list[list[tuple]]:
    parts: list[list[tuple]] = []
    free = 0
    for number, circuit, values in pubs:
        while len(values):
            if not free:
                parts.append([])
                free = room
            taken, values = values[:free], values[free:]
            parts[-1].append((number, circuit, taken))
            free -= len(taken)
    return parts


@lru_cache(maxsize=64)
def _calibrations(hardware: Hardware, template: Template) -> list[QuantumCircuit]:
    """Circuits that read the measured qubits in |0> and in |1>."""
    circuits = [QuantumCircuit(template.circuit.num_qubits, len(template.measured)) for _ in "01"]
    circuits[1].x(template.measured)
    for circuit in circuits:
        circuit.measure(template.measured, circuit.clbits)
    return [transpile(one, target=hardware.target, optimization_level=0) for one in circuits]


def _numbers(bits: np.ndarray) -> np.ndarray:
    """Each shot as a number whose bit `i` is classical bit `i`."""
    return np.ravel_multi_index(tuple(np.moveaxis(bits, -1, 0)), (256,) * bits.shape[-1])


def _means(experiment: Experiment, found: list[np.ndarray], mitigate: bool) -> np.ndarray:
    count = len(experiment.template.measured)
    undo = [np.eye(2)] * count
    if mitigate:
        ones = [(_numbers(bits)[0, :, None] >> np.arange(count) & 1).mean(0) for bits in found[:2]]
        if (ones[1] - ones[0]).min() < 0.1:
            qubit = experiment.template.measured[np.argmin(ones[1] - ones[0])]
            raise DeviceError(f"qubit {qubit} reads |0> and |1> alike, which cannot be mitigated")
        undo = [np.linalg.inv([[1 - a, a], [1 - b, b]]) for a, b in zip(*ones, strict=True)]
        found = found[2:]
    outcomes, values = np.arange(1 << count), 1
    for bits, table in experiment.factors:
        corrected = through([undo[bit] for bit in bits], table)
        values = values * corrected[tuple(outcomes >> bit & 1 for bit in bits)]
    return np.concatenate([np.take(values, _numbers(bits)).mean(axis=1) for bits in found])
