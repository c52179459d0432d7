"""Evaluating a trained qSLP on many rows, exactly or on a device."""

from typing import Any

import numpy as np

from ketnet.devices.base import Device, Request
from ketnet.devices.exact import Exact
from ketnet.errors import InputError
from ketnet.estimators.encoding import Encoding
from ketnet.limits import require_memory
from ketnet.networks.qslp import QSLP
from ketnet.networks.qslp_neurons import Layers, firing

FORMS = ("shallow", "coherent")

#: The diagonals of the observables "reads 1" and Z.
READS_ONE, PAULI_Z = np.array([0.0, 1.0]), np.array([1.0, -1.0])

_BLOCK = 2**17  # numbers in flight, so that a block of rows stays in the cache


def is_exact(device: Any) -> bool:
    """Whether the closed form stands in for `device`."""
    if device is not None and not isinstance(device, Device):
        raise InputError(f"device: expected Exact(), Noisy(...) or Sampler(...), got {device!r}")
    return device is None or isinstance(device, Exact)


def evaluate(net: QSLP, encoding: Encoding, rows: np.ndarray, device: Any, form: str) -> np.ndarray:
    """`f` for each row of a table, shape `(n, outputs)`."""
    if is_exact(device):
        frames, width = net.neurons.frames(), encoding.features + 1
        step = max(64, _BLOCK // (len(frames) * len(net.neurons)))
        blocks = (
            encoding(rows[start : start + step], width) for start in range(0, len(rows), step)
        )
        return np.concatenate([net.combine(firing(frames, kets)) for kets in blocks])
    kets = encoding(rows).astype(complex)
    if form == "coherent":
        require_memory(16 * len(kets) << net.qubits * net.copies, f"{net.copies} copies of a row")
        copies = kets
        for _ in range(net.copies - 1):
            copies = (copies[:, :, None] * kets[:, None, :]).reshape(len(kets), -1)
        jobs = [(net.circuit(output), net.parameters[None]) for output in range(net.outputs)]
        return _measure(device, jobs, copies, PAULI_Z) * net.scale + net.bias
    jobs = [(circuit, angles[None]) for circuit, angles in net.shallow_circuits()]
    if isinstance(net.neurons, Layers):  # one circuit serves all neurons
        jobs = [(jobs[0][0], net.neurons.weights)]
    return net.combine(_measure(device, jobs, kets, READS_ONE))


def _measure(device: Any, jobs: list[Any], kets: np.ndarray, observable: np.ndarray) -> np.ndarray:
    """One column for each parameter vector of each circuit. The price is stated first."""
    meters = [device.meter(circuit, kets, observable, vectors) for circuit, vectors in jobs]
    device.announce([Request(meter, None, None, False, 1) for meter in meters])
    columns = [
        np.asarray(meter.read(vectors, None, device.next_key()))
        for meter, (_, vectors) in zip(meters, jobs, strict=True)
    ]
    return np.concatenate(columns, axis=1)
