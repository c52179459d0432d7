"""From the options of `ketnet train` to objects, with a choice wherever the user made none."""

import dataclasses
import re
from typing import Any

import ketnet
from ketnet.data.pairs import StatePairs
from ketnet.devices.base import Device
from ketnet.errors import InputError, positive_number
from ketnet.networks.base import Network
from ketnet.quantum.states import qubit_count
from ketnet.storage.models import model_class
from ketnet.training.strategy import Strategy

#: A unitary perceptron has 4^(n+1) parameters, which grow slow beyond this many input qubits.
WIDEST_UNITARY = 6
RESTARTS = 4
#: With fewer pairs or a larger share, the lost pairs cost more than stopping early gains.
VALIDATION_SHARE, FEWEST_TO_HOLD_OUT = 0.1, 200
MOST_HELD_OUT = 2000
MOST_UNBATCHED, BATCH = 4096, 256
_MOST_WORK_TO_RESTART = 2**22


def new_network(
    data: StatePairs,
    device: Device | None,
    kind: str | None,
    widths: str | None,
    layers: int | None,
    start: str | None,
    optimizer: str | None,
    seed: int,
) -> Network:
    """The unitary network can learn the most. The CAN network scales, and suits devices."""
    if widths is None:
        sizes = [qubit_count(data.inputs), qubit_count(data.targets)]
    elif re.fullmatch(r"\d{1,9}([-, ]\d{1,9})+", widths):
        sizes = [int(size) for size in re.findall(r"\d+", widths)]
    else:
        raise InputError(f"--widths: expected two or more numbers such as 2-3-2, got {widths!r}")
    if kind is None:
        fits = device is None and max(sizes[:-1]) <= WIDEST_UNITARY
        kind = "unitary" if fits or optimizer == "backprop" else "can"
    if layers is not None and kind != "qaoa":
        raise InputError("--layers: expected --network qaoa with it; --widths sets other depths")
    if start is None and optimizer == "backprop" and kind == "unitary":
        start = "haar"
    depth = {"layers": layers} if kind == "qaoa" else {}
    return model_class(kind, "--network")(sizes, seed=seed, start=start, **depth)


def saved_network(path: str, *shape_options: Any) -> Network:
    """The network of `--model`."""
    if any(option is not None for option in shape_options):
        raise InputError("--model: expected no --network, --widths, --layers or --start with it")
    net = ketnet.load(path)
    if not isinstance(net, Network):
        raise InputError(f"--model: expected a network that train saved, got a {net.kind} model")
    return net


def hold_out(
    data: StatePairs, share: float | None, epochs: int | None, seed: int
) -> tuple[StatePairs, StatePairs | None]:
    """The training and the validation pairs.

    By default nothing is held out of a fixed number of epochs, which must all run, or of a
    graph's labels, which its strategy needs.
    """
    count = len(data.labelled)
    if share is None and epochs is None and data.graph is None and count >= FEWEST_TO_HOLD_OUT:
        share = min(VALIDATION_SHARE, MOST_HELD_OUT / count)
    if not share:
        return data, None
    if not 0 < share < 1:
        raise InputError(f"--validation: expected a share from 0 to below 1, got {share:g}")
    return data.split(share, seed)


def batch_size(
    data: StatePairs, device: Device | None, epochs: int | None, optimizer: str | None
) -> int | None:
    """Many pairs converge in far fewer epochs in batches. A graph's batches are the library's."""
    free = data.graph is None and device is None and epochs is None and optimizer in (None, "adam")
    return BATCH if free and len(data.labelled) > MOST_UNBATCHED else None


def restarts(net: Network, data: StatePairs, device: Device | None, batch: int | None) -> int:
    """Several starts where they are cheap, and never where they cost shots."""
    if device is not None and (not device.traceable or net.kind == "unitary"):
        return 1
    # Batches need a tenth of the epochs, and building the gates costs as much as 256 pairs do.
    work = max(256, len(data) // (10 if batch else 1)) * len(net.parameters)
    return RESTARTS if work <= _MOST_WORK_TO_RESTART else 1


def optimizer(name: str | None, learning_rate: float | None) -> dict[str, Any]:
    """The `optimizer` and `learning_rate` of a task."""
    import optax

    if learning_rate is not None:
        positive_number(learning_rate, "--learning-rate")
    if name == "backprop":
        return {"optimizer": ketnet.QuantumBackprop(learning_rate or 0.1)}
    if name == "lbfgs":
        if learning_rate is not None:
            raise InputError("--learning-rate: expected none with lbfgs, which finds its own step")
        return {"optimizer": optax.lbfgs()}
    return {"optimizer": optax.sgd if name == "sgd" else None, "learning_rate": learning_rate}


def strategy(text: str | None, data: StatePairs) -> Strategy | None:
    """The strategy that `NAME` or `NAME:VALUE` stands for."""
    if text is None:
        return None
    name, _, value = text.lower().partition(":")
    known: dict[str, Any] = ketnet.graph.STRATEGIES
    if name not in known:
        raise InputError(f"--strategy: expected one of {', '.join(known)}, got {text!r}")
    if data.graph is None:
        raise InputError("--strategy: expected --graph with it")
    if not value:
        return known[name]()
    if not dataclasses.fields(known[name]):
        raise InputError(f"--strategy: {name} has no setting, got {text!r}")
    try:
        number = float(value)
    except ValueError:
        raise InputError(f"--strategy: expected a number after {name}:, got {value!r}") from None
    return known[name](int(number) if number.is_integer() else number)
