"""Awkward graphs through `ketnet train`."""

import json

import numpy as np
import pytest

import ketnet as kn
from ketnet.cli import main

DATA, _ = kn.datasets.connected_line(8, labelled=8)


@pytest.fixture
def run(tmp_path):
    np.save(tmp_path / "inputs.npy", DATA.inputs[:6])
    np.save(tmp_path / "targets.npy", DATA.targets[:6])

    def command(edges, strategy):
        (tmp_path / "graph.txt").write_text(edges)
        files = {
            "inputs": "inputs.npy",
            "targets": "targets.npy",
            "graph": "graph.txt",
            "out": "out",
        }
        arguments = [f"--{option}={tmp_path / name}" for option, name in files.items()]
        options = ["--labelled=0,2", "--network=can", "--epochs=5", "--restarts=1"]
        return main(["train", *arguments, *options, f"--strategy={strategy}"])

    return command


def test_vertices_out_of_reach_are_counted_in_the_summary(run, tmp_path):
    assert run("1 0 2.5\n1 2 1\n3 4 1\n5 5 1\n", "propagate") == 0
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["graph"]["edges"], summary["graph"]["unreached"]) == (3, 3)


@pytest.mark.parametrize(
    ("edges", "strategy", "message"),
    [("0 1 -2\n1 5 1\n", "auto", "weight -2"), ("0 1\n1 5\n", "constant:0.5", "gamma")],
)
def test_negative_weights_and_a_positive_gamma_are_refused(run, capsys, edges, strategy, message):
    assert run(edges, strategy) == 2
    assert message in capsys.readouterr().err
