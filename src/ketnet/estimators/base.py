"""What the classifier and the regressor share: fitting, devices, circuits and records."""

import copy
import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ketnet.errors import InputError, TrainingError, positive_number, whole_number
from ketnet.estimators import fitting
from ketnet.estimators.checks import checked_rows, checked_targets, checked_weights, distinct
from ketnet.estimators.encoding import Encoding, Scaler
from ketnet.estimators.objective import Examples
from ketnet.estimators.readout import FORMS, evaluate, is_exact
from ketnet.limits import require_memory
from ketnet.networks.qslp import QSLP
from ketnet.quantum.circuit import Circuit


@dataclass(eq=False, repr=False)
class QSLPEstimator(BaseEstimator):
    """The base of the qSLP estimators.

    Args:
        hidden_neurons: How many; `auto` is 64; 192 above 16,384 rows; 8 on a device.
        copies: The odd number of copies that vote. More make the activation steeper; 1 has none.
            `auto` is 21; 101 above 16,384 rows; 7 on a device.
        neurons: `general` or `layers`; `auto` is `general`, or `layers` on a device.
        rank: The dimension of the subspace on which a general neuron fires; None for any rotation.
            `auto` is 4; 1 above 16,384 rows or 255 features.
        depth: The layers of a neuron of layers; `auto` is the number of qubits.
        real: Whether the neurons are real matrices.
        head: `signed` trains a signed coefficient for each neuron and output. `angles` trains the
            control register's rotations, with the scale fixed at 1, as published.
        standardize: Whether to give each column mean 0 and variance 1.
        constant: The constant feature. A larger one makes the model smoother; `auto` is a small
            multiple of the length of a typical row.
        alpha: The penalty on the neurons' squared coefficients, relative to the summed loss. `auto`
            is 0.1 for the classifier, and `100 sqrt(features)`, up to 400, for the regressor.
        optimizer: `adam`, with a rate that decays along a cosine, or `nesterov`.
        learning_rate: The rate at the start.
        epochs: Passes over the rows; `auto` gives 250 to 10,000 steps, and fewer on a device.
        batch_size: Rows for each step.
        keep: The `last` epoch, or the one with the `best` score on the training rows.
        device: `Noisy` or `Sampler` to train and predict there; None for exact simulation.
        form: Whether a device predicts with the `shallow` circuits or the `coherent` one.
            Training always uses the shallow ones.
        random_state: Draws the start and the batches.
        verbose: Whether to show progress.

    Attributes:
        network_: The trained [`QSLP`][ketnet.networks.qslp.QSLP].
        encoding_: Turns rows into its input kets.
        history_: `loss`, and `train_accuracy` or `train_r2`, at the start and after each epoch.
        best_epoch_: The entry of `history_` that belongs to `network_`.
    """

    hidden_neurons: Any = "auto"
    copies: Any = "auto"
    _: KW_ONLY
    neurons: str = "auto"
    rank: Any = "auto"
    depth: Any = "auto"
    real: bool = True
    head: str = "signed"
    standardize: bool = True
    constant: Any = "auto"
    loss: str = "square"
    alpha: Any = "auto"
    optimizer: str = "adam"
    learning_rate: float = 0.04
    epochs: Any = "auto"
    batch_size: Any = "auto"
    keep: str = "last"
    device: Any = None
    form: str = "shallow"
    random_state: Any = None
    verbose: bool = False

    kind: ClassVar[str]
    _score: ClassVar[str]
    _losses: ClassVar[tuple[str, ...]]
    #: The automatic constant feature, as a multiple of the length of a typical scaled row.
    _reach: ClassVar[float]

    def _automatic_alpha(self, features: int) -> float:
        raise NotImplementedError

    def _learn_targets(self, y: np.ndarray, weights: np.ndarray) -> None:
        """Learn how targets become the network's outputs."""
        raise NotImplementedError

    def _coded(self, y: np.ndarray) -> np.ndarray:
        """The outputs that the network should give, shape `(n, outputs)`."""
        raise NotImplementedError

    def _target_record(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _restore_targets(self, arrays: dict[str, np.ndarray]) -> int:
        """Undo `_target_record`, and return the number of outputs."""
        raise NotImplementedError

    def _checked(self, X: Any, y: Any, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        rows = checked_rows(self, X, reset=reset)
        return rows, checked_targets(y, len(rows), numeric=self._score == "r2")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        test: tuple[Any, Any] | None = None,
        checkpoint: Any = None,
    ) -> Self:
        """Train on a table. If that fails, an earlier fit is kept.

        Args:
            X: Numbers of shape `(n, features)`, as an array or a DataFrame.
            y: One target for each row.
            sample_weight: How much each row counts. A weight of 2 is the same as a repeat.
            test: `(X, y)` to score after each epoch for `history_`. It does not affect training.
            checkpoint: A file from which an interrupted fit goes on.
        """
        model = copy.copy(self)
        model._fit(X, y, sample_weight, test, checkpoint)
        self.__dict__ = model.__dict__
        return self

    def _fit(self, X: Any, y: Any, weights: Any, test: Any, checkpoint: Any) -> None:
        fitting.choice(self.loss, "loss", *self._losses)
        fitting.choice(self.form, "form", *FORMS)
        rows, y = self._checked(X, y, reset=True)
        require_memory(64 * rows.size, f"fitting a table of shape {rows.shape}")
        weights = checked_weights(weights, len(rows))
        kept, weights = distinct(rows, np.unique(y, return_inverse=True)[1], weights)
        rows, y, features = rows[kept], y[kept], rows.shape[1]
        self._learn_targets(y, weights)
        scaler = Scaler.fit(rows, weights) if self.standardize else Scaler.identity(features)
        auto = fitting.Automatic.of(self.device, *rows.shape)
        constant = self._constant(scaler(rows), weights, auto.stretch)
        self.encoding_: Encoding = Encoding(scaler, constant)
        # Zeros that fill the last qubit need no arithmetic, except on a device.
        width = min(1 << self.encoding_.qubits, features // 4 * 4 + 4)

        def examples(rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Examples:
            kets = self.encoding_(rows, width if is_exact(self.device) else None)
            return Examples(kets, self._coded(y), weights / weights.mean())

        data = examples(rows, y, weights)
        if test is not None:
            rows, y = self._checked(*test, reset=False)
            test = examples(rows, y, np.ones(len(y)))
        random = self._generator()
        fit = fitting.train(
            self,
            auto,
            fitting.starting_network(self, auto, self.encoding_, data.targets.shape[1], random),
            data,
            test,
            penalty=self._penalty(features) / max(len(weights), weights.sum()),
            score=self._score,
            seed=int(random.integers(2**31)),
            checkpoint=checkpoint,
        )
        if fit.stopped == "interrupted":  # a search over many fits must stop too
            raise KeyboardInterrupt
        if fit.stopped == "failed":
            raise TrainingError(
                f"the loss is not finite after epoch {fit.epochs}; lower learning_rate", fit
            )
        self.network_: QSLP = fit.network.with_parameters(fit.network.parameters)  # in NumPy
        self.history_: dict[str, np.ndarray] = dict(fit.history)
        self.history_.pop("validation_loss", None)
        self.best_epoch_: int = fit.best_epoch

    def _penalty(self, features: int) -> float:
        if fitting.is_auto(self.alpha):
            return self._automatic_alpha(features)
        if not isinstance(self.alpha, Real) or not 0 <= float(self.alpha) < math.inf:
            raise InputError(f"alpha: expected a finite number of at least 0, got {self.alpha!r}")
        return float(self.alpha)

    def _constant(self, scaled: np.ndarray, weights: np.ndarray, stretch: float) -> float:
        if not fitting.is_auto(self.constant):
            return max(positive_number(self.constant, "constant"), 1e-100)
        typical = math.sqrt(np.average((scaled**2).sum(axis=1), weights=weights))
        return self._reach * stretch * (typical or 1.0)

    def _generator(self) -> np.random.Generator:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        elif seed is not None and not isinstance(seed, np.random.Generator):
            seed = whole_number(seed, "random_state", least=0)
        return np.random.default_rng(seed)

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._evaluate(checked_rows(self, X, reset=False))

    def _evaluate(self, rows: np.ndarray) -> np.ndarray:
        form = fitting.choice(self.form, "form", *FORMS)
        return evaluate(self.network_, self.encoding_, rows, self.device, form)

    def on(self, device: Any, *, form: str = "shallow") -> Self:
        """A fitted copy that predicts on `device`, with `shallow` or `coherent` circuits."""
        check_is_fitted(self)
        is_exact(device)
        return copy.copy(self).set_params(device=device, form=fitting.choice(form, "form", *FORMS))

    def calibrate(self, X: Any, y: Any) -> Self:
        """Refit only the scale and the bias, to one measurement of the rows on the device.

        Noise shrinks the circuit's output while the bias stays, which moves the boundary.
        """
        check_is_fitted(self)
        rows, y = self._checked(X, y, reset=False)
        targets = self._coded(y)
        self.network_ = fitting.refitted(self.network_, self._evaluate(rows), targets, self.loss)
        return self

    def circuit(self, output: int | None = None) -> Circuit:
        """The coherent circuit. With more than two classes, `output` is an index of `classes_`."""
        check_is_fitted(self)
        return self.network_.circuit(output)

    def shallow_circuits(self) -> list[tuple[Circuit, np.ndarray]]:
        """One small circuit for each neuron, with its parameters."""
        check_is_fitted(self)
        return self.network_.shallow_circuits()

    @property
    def parameters(self) -> np.ndarray:
        """The trained parameters, which the angles of `circuit` refer to."""
        check_is_fitted(self)
        return self.network_.parameters

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain settings and arrays, for a model file. The device is not among them."""
        if not hasattr(self, "network_"):
            raise InputError(f"model: this {type(self).__name__} has not been fitted")
        options = {**self.get_params(deep=False), "device": None}
        if not isinstance(self.random_state, Real):
            options["random_state"] = None
        network, arrays = self.network_.to_record()
        settings = {
            "options": options,
            "network": network,
            "best_epoch": self.best_epoch_,
            "constant": self.encoding_.constant,
            "feature_names": getattr(self, "feature_names_in_", None),
        }
        history = {f"history_{name}": values for name, values in self.history_.items()}
        # A device is not measured in every epoch, and a model file holds only finite numbers.
        history = {name: values for name, values in history.items() if np.isfinite(values).all()}
        scaler = np.array(self.encoding_.scaler)
        return settings, {**arrays, "scaler": scaler, **self._target_record(), **history}

    @classmethod
    def from_record(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The fitted estimator that `to_record` described."""
        model = cls(**settings["options"]).set_params(device=None)
        model.network_ = net = QSLP.from_record(settings["network"], arrays)
        constant = positive_number(settings["constant"], "constant")
        model.encoding_ = encoding = Encoding(Scaler(*arrays["scaler"].astype(float)), constant)
        model.n_features_in_, names = encoding.features, settings["feature_names"]
        if names is not None:
            model.feature_names_in_ = np.array(names, dtype=object).reshape(encoding.features)
        if (encoding.qubits, model._restore_targets(arrays)) != (net.qubits, net.outputs):
            raise InputError("the scaler or the labels do not fit the network")
        model.best_epoch_ = int(settings["best_epoch"])
        prefixed = (name for name in arrays if name.startswith("history_"))
        model.history_ = {name.removeprefix("history_"): arrays[name] for name in prefixed}
        return model
