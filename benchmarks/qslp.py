"""The qSLP against PennyLane and scikit-learn: `python benchmarks/qslp.py [PART ...]`.

The parts are `published`, `large`, `shapes`, `accuracy` and `devices`; the default is all of them.
"""

import json
import sys
import warnings
from functools import partial

import jax
import numpy as np
from harness import best_time, duration, in_process, table, timed
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ketnet as kn
from ketnet.estimators import published_blobs

ANGLES = np.random.default_rng(0).uniform(0, 6, 14)  # where both sides must give one loss


def blobs(seed=0):
    return train_test_split(*published_blobs(), random_state=seed)


def fit_ketnet():
    train, test, labels, test_labels = blobs()
    model = kn.QSLPClassifier.preset(random_state=0)
    seconds, _ = timed(lambda: model.fit(train, labels))
    again, _ = timed(lambda: model.fit(train, labels))
    loss = np.mean((model.network_.with_parameters(ANGLES)(model.encoding_(train)) - labels) ** 2)
    return {"fit": seconds, "again": again, "loss": loss, "score": model.score(test, test_labels)}


def fit_pennylane():
    """The authors' circuit and the preset's training, as one compiled function."""
    import jax.numpy as jnp
    import optax
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", wires=5), interface="jax", diff_method="backprop")
    def circuit(angles, ket):
        qml.StatePrep(ket, wires=[1, 2])
        qml.RY(angles[12], wires=0)
        qml.CSWAP([0, 1, 3])
        qml.CSWAP([0, 2, 4])
        for qubit in range(4):
            qml.Rot(*angles[3 * qubit : 3 * qubit + 3], wires=1 + qubit)
        qml.CNOT([1, 2])
        qml.CNOT([3, 4])
        qml.CSWAP([0, 1, 3])
        qml.CSWAP([0, 2, 4])
        return qml.expval(qml.Z(1))

    def values(angles, kets):
        return jax.vmap(circuit, (None, 0))(angles, kets) + angles[13]

    def loss(angles, kets, labels):
        return jnp.mean((values(angles, kets) - labels) ** 2)

    optimiser = optax.sgd(0.01, momentum=0.9, nesterov=True)

    @jax.jit
    def fit(angles, kets, labels, batches):
        def step(carry, rows):
            change, state = optimiser.update(
                jax.grad(loss)(carry[0], kets[rows], labels[rows]), carry[1]
            )
            return (carry[0] + change, state), None

        def epoch(carry, rows):
            carry = jax.lax.scan(step, carry, rows)[0]
            return carry, (carry[0], jnp.mean(values(carry[0], kets) * labels > 0))

        seen, scores = jax.lax.scan(epoch, (angles, optimiser.init(angles)), batches)[1]
        return seen[scores.argmax()]

    train, test, labels, test_labels = blobs()
    train, test = (np.c_[rows, np.tile([0.3, 0], (len(rows), 1))] for rows in (train, test))
    train, test = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (train, test))
    random = np.random.default_rng(0)
    start = np.r_[0.01 * random.standard_normal(12), random.uniform(0, 2 * np.pi), 0]
    batches = random.integers(0, len(train), (20, 38, 10))
    seconds, best = timed(lambda: np.asarray(fit(start, train, labels, batches)))
    again, _ = timed(lambda: np.asarray(fit(start, train, labels, batches)))
    return {
        "fit": seconds,
        "again": again,
        "loss": float(jax.jit(loss)(ANGLES, train, labels)),
        "score": float(np.mean(np.asarray(jax.jit(values)(best, test)) * test_labels > 0)),
    }


def published():
    runs = [
        [in_process(__file__, "--run", name) for name in ("fit_ketnet", "fit_pennylane")]
        for _ in range(3)
    ]
    ours, theirs = (
        {key: np.median([run[key] for run in side]) for key in side[0]}
        for side in zip(*runs, strict=True)
    )
    assert abs(ours["loss"] - theirs["loss"]) < 1e-10, "the two sides compute different losses"
    rows = [
        [name, duration(ours[key]), duration(theirs[key]), f"{theirs[key] / ours[key]:.1f}x"]
        for name, key in (("first fit, with compilation", "fit"), ("second fit", "again"))
    ]
    rows.append(["test accuracy", f"{ours['score']:.3f}", f"{theirs['score']:.3f}", ""])
    table(["published model", "ketnet", "PennyLane", "lead"], rows)


LARGE = {
    "2 classes of 2 clusters": {"n_informative": 10},
    "4 classes of 3 clusters": {"n_informative": 12, "n_classes": 4, "n_clusters_per_class": 3},
}


def fit_large(name, problem):
    rows, labels = datasets.make_classification(120_000, 16, random_state=0, **LARGE[problem])
    mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    model = kn.QSLPClassifier(random_state=0) if name == "qslp" else mlp
    seconds, _ = timed(lambda: model.fit(rows[:100_000], labels[:100_000]))
    return {"fit": seconds, "score": model.score(rows[100_000:], labels[100_000:])}


def large():
    def row(problem, name):
        result = in_process(__file__, "--run", "fit_large", name, problem)
        figures = duration(result["fit"]), f"{result['score']:.3f}", f"{result['peak_mb']:.0f} MB"
        return [problem, name, *figures]

    rows = [row(problem, name) for problem in LARGE for name in ("qslp", "mlp")]
    table(["100,000 rows of 16 features", "model", "fit", "test accuracy", "peak memory"], rows)


def shapes():
    make = datasets.make_classification
    tables = {
        "30 rows, 5 features": make(30, 5, random_state=1),
        "4,000 rows, 2 % positive": make(4000, 10, weights=[0.98], random_state=1),
        "3,000 rows, 50 classes": datasets.make_blobs(3000, 6, centers=50, random_state=1),
        "2,000 rows, 300 features": make(2000, 300, n_informative=20, random_state=1),
        "200 rows, 2,000 features": make(200, 2000, n_redundant=300, random_state=1),
    }

    def row(name, rows, labels):
        ours = kn.QSLPClassifier(random_state=0)
        mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
        times = [timed(partial(model.fit, rows, labels))[0] for model in (ours, ours, mlp)]
        times += [best_time(partial(model.predict, rows)) for model in (ours, mlp)]
        return [name, *map(duration, times)]

    rows = [row(name, *data) for name, data in tables.items()]
    table(["table", "first fit", "second fit", "MLP fit", "predict", "MLP predict"], rows)

    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    cross_val_score(kn.QSLPClassifier(random_state=0), *make(1003, 7, random_state=1), cv=5)
    count = sum(name.endswith("backend_compile_duration") for name in events)
    print(f"\nCompilations in five-fold cross-validation of 1,003 rows: {count}")


def accuracy():
    board = np.random.default_rng(0).uniform(0, 3, (1000, 2))
    tables = {
        "moons": datasets.make_moons(1000, noise=0.15, random_state=0),
        "3 x 3 checkerboard": (board, np.floor(board).sum(axis=1) % 2),
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
    }
    regressions = {
        "Friedman 1 (R^2)": datasets.make_friedman1(1000, noise=0.5, random_state=0),
        "diabetes (R^2)": datasets.load_diabetes(return_X_y=True),
    }
    rows = []
    for group, ours, linear, mlp, folds in (
        (tables, kn.QSLPClassifier, LogisticRegression, MLPClassifier, StratifiedKFold),
        (regressions, kn.QSLPRegressor, RidgeCV, MLPRegressor, KFold),
    ):
        peers = [linear(), mlp(max_iter=1000, random_state=0)]
        models = [make_pipeline(StandardScaler(), peer) for peer in peers]
        models += [ours(copies=1, random_state=0), ours(random_state=0)]
        for name, data in group.items():
            split = folds(5, shuffle=True, random_state=0)
            rows.append(
                [name, *(f"{cross_val_score(m, *data, cv=split).mean():.3f}" for m in models)]
            )
    table(["five-fold score", "linear", "MLP", "qSLP, copies=1", "qSLP"], rows)


def devices():
    scores = {}
    for seed in range(10):
        train, test, labels, test_labels = blobs(seed)
        model = kn.QSLPClassifier.preset(random_state=seed).fit(train, labels)
        vigo = kn.devices.Noisy("fake_vigo", shots=1024, seed=seed)
        models = {"exact": model}
        for form in ("shallow", "coherent"):
            models[f"FakeVigoV2, {form}"] = model.on(vigo, form=form)
            refitted = model.on(vigo, form=form).calibrate(train, labels)
            models[f"FakeVigoV2, {form}, calibrated"] = refitted
        for name, each in models.items():
            scores.setdefault(name, []).append(each.score(test, test_labels))
    rows = [[name, f"{np.median(all_):.3f}", f"{min(all_):.3f}"] for name, all_ in scores.items()]
    table(["published model, 10 splits", "median accuracy", "lowest"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    if sys.argv[1:2] == ["--run"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        parts = {part.__name__: part for part in (published, large, shapes, accuracy, devices)}
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
            print()
