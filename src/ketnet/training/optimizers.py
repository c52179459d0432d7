"""How a gradient becomes a step: any Optax optimiser, or quantum backpropagation."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ketnet.errors import InputError, positive_number
from ketnet.networks.base import Network
from ketnet.networks.layers import Layer
from ketnet.networks.unitary import MatrixLayer, coefficients
from ketnet.quantum import planar
from ketnet.quantum.exponential import exp_skew
from ketnet.training.fingerprints import as_numbers, behaviour

_LIBRARIES = ("optax.", "ketnet.")


class Rule:
    """An optimiser as the loop sees it. It moves *variables*, which stand for a network."""

    def start(self, net: Any, rate: Array) -> tuple[Any, Any]:
        """The variables of `net`, and the optimiser's first state."""
        raise NotImplementedError

    def network(self, net: Any, variables: Any) -> Any:
        """What the cost is evaluated on."""
        raise NotImplementedError

    def update(
        self, variables: Any, state: Any, rate: Array, loss: Array, gradient: Any, cost: Any
    ) -> tuple[Any, Any]:
        """New variables and state. `cost(variables)` serves line searches."""
        raise NotImplementedError

    def finish(self, net: Any, variables: Any) -> Any:
        """The network that users get."""
        raise NotImplementedError

    def mark(self) -> Any:
        """Numbers that tell this optimiser from others, for checkpoints."""
        return ()


@dataclass(frozen=True)
class _Optax(Rule):
    optimizer: Any  # a transformation, or a function that makes one from the learning rate
    version: str = ""  # of a user's own such function

    def _transformation(self, rate: Array) -> optax.GradientTransformationExtraArgs:
        made = self.optimizer(rate) if callable(self.optimizer) else self.optimizer
        return optax.with_extra_args_support(_checked(made))

    def start(self, net: Any, rate: Array) -> tuple[Any, Any]:
        return net.parameters, as_numbers(self._transformation(rate).init(net.parameters))

    def network(self, net: Any, variables: Any) -> Any:
        return net.replace(parameters=variables, training=True)

    def update(
        self, variables: Any, state: Any, rate: Array, loss: Array, gradient: Any, cost: Any
    ) -> tuple[Any, Any]:
        made = self._transformation(rate)
        if self.optimizer is not optax.adam:
            state = jax.tree.map(_as_key_like, state, jax.eval_shape(made.init, variables))
        change, state = made.update(
            gradient, state, variables, value=loss, grad=gradient, value_fn=cost
        )
        return variables + change, as_numbers(state)

    def finish(self, net: Any, variables: Any) -> Any:
        ready = isinstance(variables, Array)
        return net.replace(parameters=variables if ready else jax.device_put(variables))

    def mark(self) -> Any:
        if self.optimizer is optax.adam:
            return ()
        # An Optax optimiser is a closure, so it can only be told by the steps that it takes.
        with contextlib.suppress(TypeError, ValueError):  # some fit one length of vector only
            return jax.jit(self._trial)()
        return ()

    def _trial(self) -> Array:
        """How far it steps on a toy cost. The point soon rests, so rounding cannot build up."""

        def step(carry: Any, moving: Array) -> tuple[Any, Array]:
            point, state = carry
            loss, gradient = jax.value_and_grad(cost)(point)
            moved, state = self.update(point, state, rate, loss, gradient, cost)
            return (jnp.where(moving, moved, point), state), moved - point

        def cost(point: Array) -> Array:
            return jnp.cos(point).sum()

        point, rate = jnp.array([0.5, 2.0]), jnp.array(0.1)
        state = as_numbers(self._transformation(rate).init(point))
        steps = jax.lax.scan(step, (point, state), jnp.arange(20_000) < 8)[1]
        return jnp.concatenate([steps[:8].ravel(), steps.sum(axis=0)])


def _as_key_like(leaf: Any, like: Any) -> Any:
    is_key = jnp.issubdtype(like.dtype, jax.dtypes.prng_key)
    return jax.random.wrap_key_data(leaf) if is_key else leaf


class _Perceptrons(Network):
    """A unitary network whose `parameters` are the perceptrons themselves."""

    def layers(self) -> list[Layer]:
        pairs = zip(self.parameters, self.sizes(), strict=True)
        return [MatrixLayer(unitaries=matrices, sizes=sizes) for matrices, sizes in pairs]


@dataclass(frozen=True)
class QuantumBackprop(Rule):
    """Gradient ascent on the unitary group, for a `UnitaryDQNN` on the `Exact` device.

    All perceptrons move at once by `U <- exp(i step 2^n G) U`, where `n` is the width of the
    layer's input and `G` the Hermitian gradient of the cost (Beer et al., Nat. Commun. 11, 808).

    Args:
        step: The step size: `ep / lda` in the authors' code. A new one compiles nothing.
    """

    step: float = field(default=0.1, compare=False)

    def __post_init__(self) -> None:
        positive_number(self.step, "step")

    def start(self, net: Any, rate: Array) -> tuple[Any, Any]:
        return [layer.matrices() for layer in net.replace(training=True).layers()], ()

    def network(self, net: Any, variables: Any) -> Any:
        moved = object.__new__(_Perceptrons)
        moved._set(parameters=variables, widths=net.widths, training=True)
        return moved

    def update(
        self, variables: Any, state: Any, rate: Array, loss: Array, gradient: Any, cost: Any
    ) -> tuple[Any, Any]:
        def move(unitaries: Array, gradient: Array) -> Array:
            # Under U <- exp(iK) U the loss changes by Re Tr(iK U gradient^dagger).
            ascent = planar.outer_sum(unitaries, gradient) - planar.outer_sum(gradient, unitaries)
            moved = unitaries @ planar.operator(exp_skew(rate * unitaries.shape[1] / 4 * ascent))
            # One Newton step towards the nearest unitary keeps rounding from adding up.
            return 1.5 * moved - 0.5 * moved @ planar.operator(planar.projector_sum(moved))

        return jax.tree.map(move, variables, gradient), state

    def finish(self, net: Any, variables: Any) -> Any:
        perceptrons = [planar.to_matrices(np.asarray(layer)) for layer in variables]
        return net.replace(parameters=jax.device_put(coefficients(perceptrons)))


def as_rule(optimizer: Rule | optax.GradientTransformation | Callable[..., Any] | None) -> Rule:
    """The rule for the `optimizer` argument of `train`."""
    if isinstance(optimizer, Rule):
        return optimizer
    if optimizer is None:
        return _Optax(optax.adam)
    if isinstance(optimizer, type) or not callable(optimizer):
        return _Optax(_checked(optimizer))
    rule = _Optax(optimizer)
    if isinstance(optimizer, FunctionType) and not str(optimizer.__module__).startswith(_LIBRARIES):
        with contextlib.suppress(TypeError, ValueError):  # as in `mark`
            return _Optax(optimizer, behaviour(rule._trial))
    return rule


def _checked(optimizer: Any) -> Any:
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise InputError(
            "optimizer: expected an Optax optimiser such as optax.adam(0.05), a function that "
            f"makes one from the learning rate, or QuantumBackprop(step), got {optimizer!r:.80}"
        )
    return optimizer
