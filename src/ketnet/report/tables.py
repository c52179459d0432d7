"""The report on an estimator that learnt a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, confusion_matrix, r2_score

from ketnet.estimators.encoding import Scaler
from ketnet.report.page import Page
from ketnet.report.style import BLUE, COLOURS, GREY, INK, ORANGE, plain

_MOST_POINTS = 1500
_MOST_CLASSES, _MOST_TICKS = 20, 13
_GRID = 240
_LOSSES = {
    "log": "Cross-entropy",
    "square": "Squared error",
    "gaussian": "Log of the squared error",
}


class Part(NamedTuple):
    """The training rows or the test rows, with what the model predicted for them."""

    rows: pd.DataFrame
    targets: pd.Series
    predicted: np.ndarray


def table_scores(model: Any, parts: Mapping[str, Part]) -> dict[str, float]:
    """The accuracy or R^2 on each part, of `model` and of a linear model fitted to `train`."""
    name, score = ("accuracy", accuracy_score) if is_classifier(model) else ("r2", r2_score)
    rows, targets = parts["train"].rows.to_numpy(), parts["train"].targets
    scaler = Scaler.fit(rows, np.ones(len(rows)))
    unit = 1 if is_classifier(model) else model.target_scaler_.unit[0]  # so that squares are finite

    def scaled(values: Any) -> Any:
        return np.asarray(values) if is_classifier(model) else np.asarray(values) / unit

    linear = LogisticRegression(max_iter=1000) if is_classifier(model) else RidgeCV()
    linear.fit(scaler(rows), scaled(targets))
    scores = {}
    for key, part in parts.items():
        truth, guess = scaled(part.targets), linear.predict(scaler(part.rows.to_numpy()))
        scores[f"{key}_{name}"] = float(score(truth, scaled(part.predicted)))
        scores[f"linear_{key}_{name}"] = float(score(truth, guess))
    return scores


def table_page(
    title: str,
    model: Any,
    parts: Mapping[str, Part],
    scores: Mapping[str, float],
    settings: Mapping[str, Any],
) -> Page:
    """The page: scores beside a linear model's, the learning curve, and the errors."""
    classifier = is_classifier(model)
    key, measure = ("accuracy", "accuracy") if classifier else ("r2", "R\N{SUPERSCRIPT TWO}")
    shown = "test" if "test" in parts else "train"
    part, where = parts[shown], "held-out rows" if shown == "test" else "training rows"
    page = Page(title, f"Quantum single layer perceptron, {settings['device']}")
    page.highlights(
        {
            f"{shown} {measure}": scores[f"{shown}_{key}"],
            f"{shown} {measure} of a linear model": scores[f"linear_{shown}_{key}"],
            **{f"{name} rows": len(part.rows) for name, part in parts.items()},
        }
    )
    linear = "logistic regression" if classifier else "ridge regression"
    page.table(
        ["model", *(f"{name} {measure}" for name in parts)],
        [
            [label, *(scores[f"{prefix}{name}_{key}"] for name in parts)]
            for label, prefix in (("qSLP", ""), (linear, "linear_"))
        ],
    )
    with page.figure("Learning curve", "The test rows take no part in training.") as ax:
        for name, colour in zip(parts, (BLUE, ORANGE), strict=False):
            _curve(ax, model.history_[f"{name}_{key}"], colour, name)
        ax.set(ylabel=measure, ylim=(max(ax.get_ylim()[0], -0.05), 1.02))
        ax.legend(loc="lower right")
    with page.figure("Loss", f"{_LOSSES[model.loss]} on the training rows, plus a penalty.") as ax:
        _curve(ax, model.history_["loss"], BLUE, "loss")
        ax.set_ylabel("loss")
    if not classifier:
        with page.figure("Residuals", f"True minus predicted values, on the {where}.") as ax:
            _residuals(ax, part)
    elif len(model.classes_) <= _MOST_CLASSES:
        with page.figure("Confusion matrix", f"On the {where}.", size=(5.2, 4)) as ax:
            _confusion(ax, part, model.classes_)
    else:
        wrong = pd.DataFrame({"true": part.targets.to_numpy(), "predicted": part.predicted})
        counts = wrong[wrong["true"] != wrong["predicted"]].value_counts().head(_MOST_CLASSES)
        rows = [[str(true), str(guess), count] for (true, guess), count in counts.items()]
        page.table(["true", "predicted", "rows"], rows, "Commonest confusions", wide=False)
    exact, caption = model.on(None), f"The model in exact simulation, with the {where}."
    if model.n_features_in_ == 2:
        heading = "Decision regions" if classifier else "Predicted values"
        with page.figure(heading, caption, size=(5.2, 4)) as ax:
            _regions(ax, exact, part)
    elif model.n_features_in_ == 1 and not classifier:
        with page.figure("Fitted curve", caption) as ax:
            _fitted_curve(ax, exact, part)
    page.settings(settings)
    return page


def _curve(ax: Any, values: np.ndarray, colour: str, label: str) -> None:
    epochs = np.flatnonzero(np.isfinite(values))
    ax.plot(epochs, values[epochs], color=colour, label=label)
    ax.set_xlabel("epoch")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _label(name: Any, most: int = 40) -> str:
    return plain(name if len(str(name)) <= most else f"{str(name)[: most - 3]}...")


def _few(part: Part) -> Part:
    chosen = np.random.default_rng(0).permutation(len(part.rows))[:_MOST_POINTS]
    return Part(part.rows.iloc[chosen], part.targets.iloc[chosen], part.predicted[chosen])


def _span(column: pd.Series) -> np.ndarray:
    low, high = column.min(), column.max()
    margin = 0.06 * ((high - low) or abs(high) or 1)
    return np.linspace(low - margin, high + margin, _GRID)


def _residuals(ax: Any, part: Part) -> None:
    _, targets, predicted = _few(part)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.scatter(predicted, targets - predicted, s=16, color=BLUE, alpha=0.7, linewidths=0)
    ax.set(xlabel=f"predicted {_label(targets.name)}", ylabel="residual")
    ax.locator_params(axis="x", nbins=5)


def _confusion(ax: Any, part: Part, classes: np.ndarray) -> None:
    counts = confusion_matrix(part.targets, part.predicted, labels=classes)
    ax.imshow(counts, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > 0.6 * counts.max() else INK
        size = min(11, 100 / len(classes))
        ax.text(column, row, count or "", ha="center", va="center", color=colour, size=size)
    labels = [_label(label, 16) for label in classes]
    slant = {"rotation": 45, "ha": "right"} if max(map(len, labels)) * len(labels) > 45 else {}
    ax.set_xticks(range(len(labels)), labels, **slant)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlabel="predicted", ylabel="true")
    ax.grid(False)


def _regions(ax: Any, model: Any, part: Part) -> None:
    rows, targets, _ = _few(part)
    first, second = (_span(rows[name]) for name in rows)
    grid = np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
    field, values = model.predict(pd.DataFrame(grid, columns=rows.columns)), targets.to_numpy()
    if is_classifier(model):
        count = len(model.classes_)
        field, values = (np.searchsorted(model.classes_, labels) for labels in (field, values))
        few = count <= len(COLOURS)
        colours = ListedColormap(COLOURS[:count]) if few else colormaps["turbo"].resampled(count)
        look = {"cmap": colours, "norm": Normalize(-0.5, count - 0.5)}
    else:
        look = {"cmap": colormaps["viridis"], "norm": Normalize(values.min(), values.max())}
    extent = (first[0], first[-1], second[0], second[-1])
    alpha = 0.22 if is_classifier(model) else 0.75
    ax.imshow(
        field.reshape(_GRID, _GRID),
        origin="lower",
        extent=extent,
        aspect="auto",
        alpha=alpha,
        **look,
    )
    dots = ax.scatter(
        *rows.to_numpy().T, c=values, s=20, edgecolors="white", linewidths=0.5, **look
    )
    bar = ax.figure.colorbar(dots, label=_label(targets.name), fraction=0.04)
    if is_classifier(model):
        ticks = range(0, count, -(-count // _MOST_TICKS))
        bar.set_ticks(ticks, labels=[_label(model.classes_[tick], 16) for tick in ticks])
    ax.set(xlabel=_label(rows.columns[0]), ylabel=_label(rows.columns[1]))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(False)


def _fitted_curve(ax: Any, model: Any, part: Part) -> None:
    rows, targets, _ = _few(part)
    (name,) = rows.columns
    line = _span(rows[name])
    ax.plot(line, model.predict(pd.DataFrame({name: line})), color=BLUE)
    ax.scatter(rows[name], targets, s=16, color=ORANGE, linewidths=0)
    ax.set(xlabel=_label(name), ylabel=_label(targets.name))
