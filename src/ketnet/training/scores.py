"""How well a network does on pairs of states."""

from typing import Any

import jax
import numpy as np
from jax import Array

from ketnet.data.pairs import StatePairs
from ketnet.devices.base import Device, Probe
from ketnet.networks.base import Network
from ketnet.training.preparation import as_device, check_pairs, on_device


def fidelities(net: Network, data: StatePairs, device: Device | None = None) -> np.ndarray:
    """The fidelity of each labelled pair's output with its target."""
    check_pairs(net, data, "data")
    device = as_device(device)
    read: Any = jax.jit(_read) if device.traceable else _read
    key = device.next_key() if device.noisy else None
    values = read(on_device(net, data, device).probe, net, key)
    if isinstance(values, jax.core.Tracer):
        return values  # type: ignore[return-value]
    # Shot noise may take an estimate out of range, and clipping would bias its mean.
    return np.asarray(values) if device.noisy else np.asarray(values).clip(0, 1)


def _read(probe: Probe, net: Network, key: Array) -> Array:
    return probe.read(net, None, None, key).fidelity


def mean_fidelity(net: Network, data: StatePairs, device: Device | None = None) -> float:
    """The mean fidelity over the labelled pairs, measured on `device`."""
    mean = fidelities(net, data, device).mean()
    return float(mean) if isinstance(mean, np.generic) else mean


def identity_fidelity(net: Network, data: StatePairs, device: Device | None = None) -> float:
    """The identity cost: the mean fidelity when `net` is set to pass the inputs on.

    Every gate is still applied, so this is about the best that training can reach on `device`.
    """
    check_pairs(net, data, "data", targets=False)
    return mean_fidelity(net.identity(), StatePairs(data.inputs, data.inputs), device)
