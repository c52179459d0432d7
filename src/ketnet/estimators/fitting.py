"""From an estimator's options to a run of the training loop."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from scipy.optimize import minimize

from ketnet.devices.base import Request
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.estimators.encoding import Encoding
from ketnet.estimators.objective import Examples, TableObjective, bucket, row_losses
from ketnet.estimators.readout import READS_ONE, is_exact
from ketnet.limits import require_memory
from ketnet.networks.qslp import QSLP
from ketnet.networks.qslp_neurons import General
from ketnet.training.loop import Run, optimise
from ketnet.training.task import Fit

# A frame is normalised, so a longer one turns more slowly under steps of a given size. This lets
# one learning rate suit both the neurons and the head.
_FRAME_LENGTH = 3.0
_SMALL_ANGLE = 0.01
_LARGE_TABLE, _WIDE_TABLE = 2**14, 2**8
_EVALUATED_ROWS = 1024  # up to here, the history holds a full evaluation after each epoch
_BRIEF_PRODUCTS = 10**6  # a fit of this many multiplications takes a few milliseconds


def choice(value: Any, name: str, *valid: str) -> str:
    """Return `value`, or refuse it with the list of valid ones."""
    if not isinstance(value, str) or value not in valid:
        raise InputError(f"{name}: expected one of {', '.join(map(repr, valid))}, got {value!r}")
    return value


def is_auto(value: Any) -> bool:
    """Whether an option is left to the estimator."""
    return isinstance(value, str) and value == "auto"


def count(value: Any, name: str, automatic: int) -> int:
    """A whole number, or `automatic` in place of "auto"."""
    return automatic if is_auto(value) else whole_number(value, name)


class Automatic(NamedTuple):
    """What "auto" stands for. `stretch` multiplies the constant feature."""

    hidden_neurons: int
    copies: int
    rank: int
    stretch: float
    batch_size: int
    steps: int

    @classmethod
    def of(cls, device: Any, rows: int, features: int) -> "Automatic":
        """The choices for a table of that many distinct rows and features."""
        if not is_exact(device):
            return cls(8, 7, 1, 1.0, 32, 400) if device.traceable else cls(8, 7, 1, 1.0, 16, 50)
        # On a wide table a step is dear, and plain neurons fit the rows in few of them.
        rank, fewest = (4, 1000) if features < _WIDE_TABLE else (1, 250)
        steps = min(max(fewest, bucket(rows) // 4), 10_000)
        if rows <= _LARGE_TABLE:
            return cls(64, 21, rank, 1.0, 128, steps)
        # Many rows can place many sharp thresholds, and a larger constant makes those flatter.
        return cls(192, 101, 1, 1.8, 256, steps)


def starting_network(
    options: Any, auto: Automatic, encoding: Encoding, outputs: int, random: np.random.Generator
) -> QSLP:
    """The qSLP that an estimator's options describe, set to a good start."""
    exact = is_exact(options.device)
    kind = choice(options.neurons, "neurons", "auto", "general", "layers")
    if kind == "auto":
        kind = "general" if exact else "layers"
    elif kind == "general" and not exact:
        raise InputError(
            "neurons: general neurons have no gate angles for a device to train; use 'layers', "
            "or fit without a device and then call .on(device)"
        )
    signed = choice(options.head, "head", "signed", "angles") == "signed"
    if not signed and outputs > 1:
        raise InputError(f"head: 'angles' has one output, so {outputs} classes need 'signed'")
    net = QSLP(
        encoding.qubits,
        count(options.hidden_neurons, "hidden_neurons", auto.hidden_neurons),
        count(options.copies, "copies", auto.copies),
        neurons=kind,
        rank=None if options.rank is None else count(options.rank, "rank", auto.rank),
        depth=count(options.depth, "depth", encoding.qubits),
        real=options.real,
        outputs=outputs if signed else None,
        seed=random,
    )
    if isinstance(net.neurons, General):
        net = net.with_parts(neurons=_through_data(net.neurons, encoding, random))
    elif not signed:  # the authors' start
        angles = _SMALL_ANGLE * random.standard_normal(net.neurons.weights.shape)
        net = net.with_parts(neurons=net.neurons.replace(weights=angles))
    # A head of zeros favours no class, so renaming the classes changes nothing else.
    return net.with_parts(head=0 * net.head) if signed else net


def _through_data(neurons: General, encoding: Encoding, random: np.random.Generator) -> General:
    """Neurons whose thresholds, `p = 1/2`, pass through the cloud of data.

    The cloud lies around the constant's axis, so each subspace leans about 45 degrees from it.
    """
    pole, shape = encoding.features, (len(neurons), neurons.rank, 1 << neurons.qubits)
    rows = random.standard_normal((*shape, 2)).view(complex)[..., 0]
    rows = rows.real if neurons.real else rows
    rows[..., pole + 1 :] *= 0.1
    rows[..., pole] = 0
    rows /= np.linalg.norm(rows, axis=2, keepdims=True)
    lean = np.pi / 4 + random.uniform(-1, 1, len(neurons)) * math.atan(0.7 / encoding.constant)
    rows[:, 0] *= np.sin(lean)[:, None]
    rows[:, 0, pole] = np.cos(lean)
    return General.spanning(_FRAME_LENGTH * rows, neurons.real)


@functools.lru_cache(maxsize=64)
def _adam(steps: int) -> Callable[[Any], Any]:
    decay = optax.scale_by_schedule(optax.cosine_decay_schedule(1.0, steps))
    return lambda rate: optax.chain(optax.adam(rate), decay)


def _nesterov(rate: Any) -> Any:
    return optax.sgd(rate, momentum=0.9, nesterov=True)


def train(
    options: Any,
    auto: Automatic,
    net: QSLP,
    data: Examples,
    test: Examples | None,
    *,
    penalty: float,
    score: str,
    seed: int,
    checkpoint: Any,
) -> Fit:
    """Train `net` on the estimator's device, with its optimiser."""
    device: Any = None if is_exact(options.device) else options.device
    paid = device is not None and not device.traceable

    def prepared(examples: Examples, size: int) -> Examples:
        if device is None:
            return examples.padded(size)
        circuit, kets = net.neurons.circuit(0), examples.kets.astype(complex)
        return examples._replace(meter=device.meter(circuit, kets, READS_ONE, net.neurons.weights))

    rows, batch = len(data.kets), count(options.batch_size, "batch_size", auto.batch_size)
    # Padding adds steps to an epoch, so batches that the user chose are only filled up.
    free = rows <= batch or is_auto(options.batch_size)
    data = prepared(data, bucket(rows) if free else -(-rows // batch) * batch)
    test = None if test is None else prepared(test, bucket(len(test.kets)))
    size = len(data.kets)
    batch = size if rows <= batch else batch
    batches = -(-size // batch)
    epochs = count(options.epochs, "epochs", -(-auto.steps // batches))
    keep_best = choice(options.keep, "keep", "last", "best") == "best"
    rank = getattr(net.neurons, "rank", 1 << net.qubits)
    require_memory(32 * max(batch, 1024) * len(net.neurons) * (rank + 4), "a step of this qSLP")
    products = epochs * size * len(net.neurons) * rank * data.kets.shape[1]

    def announce(entries: list[int]) -> None:
        left = epochs + 1 - entries[0]  # a checkpoint may hold some
        steps = (left - (entries[0] == 0)) * batches
        requests = [Request(data.meter, np.arange(batch), None, True, steps)]
        requests.append(Request(data.meter, None, None, False, left if batches > 1 else 1))
        if test is not None:
            times = min(left, left // device.watch_every + 2)
            requests.append(Request(test.meter, None, None, False, times))
        device.announce(requests)

    objective = TableObjective(
        train=data,
        test=test,
        penalty=np.float64(penalty),
        loss=options.loss,
        score=score,
        keep_best=keep_best,
        size=size,
        traceable=not paid,
        stochastic=device is not None and device.stochastic,
        watch_every=1 if device is None else device.watch_every,
        evaluate=paid or keep_best or size <= _EVALUATED_ROWS,
        brief=device is None and products <= _BRIEF_PRODUCTS,
    )
    adam = choice(options.optimizer, "optimizer", "adam", "nesterov") == "adam"
    (fit,) = optimise(
        [Run(net, objective, positive_number(options.learning_rate, "learning_rate"), seed)],
        optimizer=_adam(epochs * batches) if adam else _nesterov,
        epochs=epochs,
        batch_size=batch,
        checkpoint=checkpoint,
        announce=announce if device else None,
        progress=bool(options.verbose),
    )
    return fit


@functools.partial(jax.jit, static_argnames="loss")
@jax.value_and_grad
def _refit_cost(change: Any, values: Any, targets: Any, loss: str) -> Any:
    gain, shift = change.reshape(2, -1)
    # Without the pull towards no change, classes that the model separates have no best gain.
    pull = 0.01 * (change**2).sum() / len(values)
    return row_losses(loss, values * (1 + gain) + shift, targets).mean() + pull


def refitted(net: QSLP, values: np.ndarray, targets: np.ndarray, loss: str) -> QSLP:
    """`net` with the scale and the bias that bring its measured `values` closest to `targets`."""
    cost = functools.partial(_refit_cost, loss=loss)
    best = minimize(cost, np.zeros(2 * net.outputs), (values, targets), "L-BFGS-B", jac=True)
    gain, shift = best.x.reshape(2, -1)
    return net.with_parts(head=net.coefficients * (1 + gain), bias=net.bias * (1 + gain) + shift)
