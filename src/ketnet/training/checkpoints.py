"""Checkpoints: the state and history of every run of a fit, in one archive."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ketnet.errors import InputError
from ketnet.storage.archive import read_archive, write_archive
from ketnet.storage.atomic import FilePath
from ketnet.training.epochs import Program
from ketnet.training.fingerprints import digest
from ketnet.training.groups import Progress
from ketnet.training.objective import Run

FORMAT, VERSION = "ketnet-checkpoint", 1


class Checkpoint:
    """The file that one fit is saved to and resumed from.

    Args:
        path: The file.
        runs: The runs of the fit.
        program: How they are trained.
        identity: What tells this fit from others; by default, all arrays of the runs.
    """

    def __init__(
        self, path: FilePath, runs: Sequence[Run], program: Program, identity: object = None
    ) -> None:
        self.path, self.runs, self.program = Path(path), runs, program
        self.template = jax.eval_shape(program.start, runs[0]._replace(objective=None))  # type: ignore[arg-type]
        shapes = [leaf.shape for leaf in jax.tree.leaves(self.template)]
        starts = [(run.network.parameters, run.learning_rate, run.seed) for run in runs]
        data = [run.objective for run in runs] if identity is None else identity
        self.fingerprint = digest(
            data, starts, shapes, program.batch_size or 0, program.rule.mark()
        )

    def save(self, runs: Sequence[Progress]) -> None:
        """Replace the file, atomically."""
        arrays = {}
        for at, progress in enumerate(runs):
            for index, leaf in enumerate(jax.tree.leaves(progress.state)):
                arrays[f"state_{at}_{index}"] = np.asarray(leaf)
            arrays |= {f"history_{at}_{name}": x for name, x in progress.history.items()}
        listed = [{"history": list(x.history), "stopped": x.stopped} for x in runs]
        header = {"format": FORMAT, "version": VERSION, "fingerprint": self.fingerprint}
        write_archive(self.path, header | {"runs": listed}, arrays)

    def load(self, epochs: int | None) -> list[Progress]:
        """What the file holds, or blank progress if there is no file."""
        if not self.path.exists():
            return [Progress()] * len(self.runs)
        header, arrays = read_archive(self.path, FORMAT, VERSION)
        if header.get("fingerprint") != self.fingerprint:
            raise InputError(
                f"checkpoint: {self.path} belongs to a fit with other data or settings; "
                "repeat those to resume it, or choose another file"
            )
        structure: Any = jax.tree.structure(self.template)
        runs = []
        for at, listed in enumerate(header["runs"]):
            progress = Progress()
            if listed["history"]:
                leaves = [arrays[f"state_{at}_{k}"] for k in range(structure.num_leaves)]
                history = {name: arrays[f"history_{at}_{name}"] for name in listed["history"]}
                progress = Progress(structure.unflatten(leaves), history, listed["stopped"])
            runs.append(self._fitted_to(progress, epochs))
        return runs

    def _fitted_to(self, progress: Progress, epochs: int | None) -> Progress:
        if epochs is not None and progress.entries > epochs + 1:
            raise InputError(
                f"epochs: {self.path} already holds {progress.entries - 1} epochs, so expected "
                f"at least that many, got {epochs}"
            )
        # An uncompiled run saves the price of its last gradient, so it takes that entry again.
        stepwise = not self.runs[0].objective.traceable and self.program.batch_size is None
        if stepwise and progress.stopped == "epochs" and progress.entries - 1 != epochs:
            return replace(progress, history={k: x[:-1] for k, x in progress.history.items()})
        return progress
