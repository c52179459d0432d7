"""The report of one fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import ketnet
from ketnet.data.pairs import StatePairs
from ketnet.quantum.states import density_matrices
from ketnet.report import bloch, curves, diagram, graphs, style
from ketnet.report.page import Page
from ketnet.storage.atomic import FilePath
from ketnet.training.task import Fit

_ENDINGS = {
    "epochs": "ran for the {} epochs asked for",
    "converged": "converged after {} epochs",
    "validation": "stopped after {} epochs, as the validation loss no longer fell",
    "limit": "reached the limit of {} epochs before it converged",
    "callback": "was stopped by its callback after {} epochs",
    "interrupted": "was interrupted after {} epochs",
    "failed": "failed after {} epochs",
}
_TITLES = {"can": "CAN network", "unitary": "Unitary network", "qaoa": "QAOA network"}


class Results:
    """A fit, with the exact fidelity of each pair that it was trained, validated or tested on.

    Attributes:
        pairs: The labelled pairs of each group, by the group's name.
        fidelities: The fidelity of each of those pairs, without noise.
        names: What the training and the test group are called.
        measured: Whether training ran on a noisy device, whose figures then take precedence.
    """

    def __init__(
        self,
        fit: Fit,
        data: StatePairs,
        test: StatePairs | None = None,
        validation: StatePairs | None = None,
        device: Any = None,
    ) -> None:
        self.fit, self.data, self.device = fit, data, device
        self.measured = device is not None and device.noisy
        hidden = data.inputs[data.unlabelled]
        partial = len(hidden) > 0 and data.targets is not None
        tests_hidden = partial and test is not None and np.array_equal(test.inputs, hidden)
        self.names = ("labelled" if partial else "train", "unlabelled" if tests_hidden else "test")
        groups = {self.names[0]: data, "validation": validation, self.names[1]: test}
        self.pairs = {
            name: pairs.supervised()
            for name, pairs in groups.items()
            if pairs is not None and pairs.targets is not None
        }
        self.fidelities = {
            name: np.asarray(ketnet.fidelities(fit.network, pairs))
            for name, pairs in self.pairs.items()
        }

    def scores(self) -> dict[str, float]:
        """The mean fidelity of each group and the identity cost, on the device that trained."""
        if not self.measured:
            return {name: float(values.mean()) for name, values in self.fidelities.items()}
        keys = {self.names[0]: "train", "validation": "validation", self.names[1]: "test"}
        scores = {}
        for name, key in {**keys, "identity": "identity"}.items():
            values = self.fit.history.get(f"{key}_fidelity")
            if values is not None and np.isfinite(values[self.fit.best_epoch]):
                scores[name] = float(values[self.fit.best_epoch])
        return scores

    def headlines(self) -> dict[str, float]:
        """The scores, named for a reader."""
        return {
            "Identity cost" if name == "identity" else f"{name.capitalize()} fidelity": value
            for name, value in self.scores().items()
        }

    def title(self) -> str:
        """The network in words."""
        net = self.fit.network
        return f"{_TITLES.get(net.kind, net.kind)} {'-'.join(map(str, net.widths))}"

    def outcome(self) -> str:
        """How training ended, in a sentence or two."""
        fit = self.fit
        text = f"Training {_ENDINGS.get(fit.stopped, 'has run {} epochs').format(fit.epochs)}."
        if fit.best_epoch < fit.epochs:
            text += f" The network of epoch {fit.best_epoch} was kept."
        return f"{text} Device: {self.device.label}." if self.measured else text

    def write(self, path: FilePath, settings: Mapping[str, Any] | None = None) -> None:
        """Write the page."""
        page = Page(self.title(), self.outcome())
        sizes = {"Parameters": len(self.fit.network.parameters), "Epochs": self.fit.epochs}
        page.highlights({**self.headlines(), **sizes})
        self._add_curves(page)
        self._add_pairs(page)
        self._add_graph(page)
        self._add_bloch_sphere(page)
        self._add_table(page)
        if settings:
            page.settings(settings)
        page.write(path)

    def _exact(self, title: str) -> str:
        return f"{title}, without noise" if self.measured else title

    def _add_curves(self, page: Page) -> None:
        fit = self.fit
        notes = ["The mean fidelity of the outputs with their targets."]
        if "identity_fidelity" in fit.history:
            notes.append(
                "The identity cost is what the same noisy gates score when they pass "
                "the inputs on: about the best that training can reach."
            )
        if fit.best_epoch < fit.epochs:
            notes.append("The dotted line marks the network that was kept.")
        if self.fidelities:
            with page.figure("Learning curves", " ".join(notes)) as ax:
                curves.learning_curves(fit, ax, names=self.names)
        caption = "The loss is what training minimised."
        if "graph_cost" in fit.history:
            caption += " The graph cost sums how far the outputs of neighbours are apart."
        with page.figure("Loss", caption) as ax:
            curves.cost_curves(fit, ax)

    def _add_pairs(self, page: Page) -> None:
        net = self.fit.network
        if self.fidelities:
            caption = "How near each output of the trained network is to its target."
            rows = {"labelled": self.data.labelled, "unlabelled": self.data.unlabelled}
            with page.figure(self._exact("Fidelity per pair"), caption) as ax:
                curves.fidelity_per_pair(self.fidelities, ax, rows=rows)
        caption = (
            "A and B act in turn, each for a trained time. Filled dots are inputs and outputs."
            if net.kind == "qaoa"
            else "Each dot is a qubit. The lines that end on one are its perceptron."
        )
        with page.figure("Network", caption) as ax:
            diagram.network(net, ax)

    def _add_graph(self, page: Page) -> None:
        data, fit = self.data, self.fit
        if data.graph is None or data.targets is None:
            return
        values = np.full(len(data), np.nan)
        values[data.labelled] = self.fidelities[self.names[0]]
        values[data.unlabelled] = self.fidelities.get("unlabelled", np.nan)
        notes = [f"{len(data):,} vertices and {len(data.graph.edges):,} edges."]
        if len(data) > graphs.MOST_VERTICES or len(data.graph.edges) > graphs.MOST_EDGES:
            notes.append("A random part is drawn.")
        notes.append("Squares are labelled.")
        if np.isnan(values).any():
            notes.append("Grey vertices have no known target.")
        if fit.unreached:
            notes.append(f"Vertices with no path to a label: {fit.unreached:,}.")
        if fit.strategy:
            notes.append(f"Strategy: {fit.strategy}. {fit.reason}")
        with page.figure(self._exact("Graph"), " ".join(notes)) as ax:
            graphs.graph(data.graph, values, data.labelled, ax)

    def _add_bloch_sphere(self, page: Page) -> None:
        net = self.fit.network
        if net.widths[-1] != 1 or not self.pairs:
            return
        # Each group is thinned alone, so that a few labelled vertices stay among many others.
        most = bloch.MOST_STATES // len(self.pairs)
        parts = [pairs.supervised(style.sample(len(pairs), most)) for pairs in self.pairs.values()]
        outputs = np.concatenate([net(part.inputs) for part in parts])
        targets = np.concatenate([density_matrices(part.targets) for part in parts])
        labelled = np.arange(len(parts[0])) if "unlabelled" in self.pairs else None
        caption = "Each output is joined to its target. Mixed states lie inside the sphere."
        if len(outputs) < sum(map(len, self.pairs.values())):
            caption += f" A random {len(outputs)} are drawn."
        with page.figure(self._exact("Bloch sphere"), caption) as ax:
            bloch.bloch_sphere(outputs, targets, labelled, ax)

    def _add_table(self, page: Page) -> None:
        rows = [
            (
                name,
                len(values),
                *(round(f(values), 4) for f in (np.mean, np.median, np.min, np.max)),
            )
            for name, values in self.fidelities.items()
        ]
        if rows:
            title = self._exact("Fidelity")
            page.table(["pairs", "count", "mean", "median", "lowest", "highest"], rows, title)


def write_report(
    path: FilePath,
    fit: Fit,
    data: StatePairs,
    *,
    test: StatePairs | None = None,
    validation: StatePairs | None = None,
    device: Any = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Write the page that `ketnet train` writes, for a fit and the data that it was given.

    Nothing runs on `device`: its figures come from the fit's history. `settings` are listed as
    they are.
    """
    Results(fit, data, test, validation, device).write(path, settings)
