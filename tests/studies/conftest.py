import pytest

STUDY = """\
title = "A small study"
repeats = {repeats}
runs_per_batch = 4

[data]
kind = "random_unitary"
qubits = 1
train = 3
test = 3

[network]
kind = "can"
widths = [1, 1]

[training]
epochs = 10

[axes]
training.learning_rate = [0.01, 0.1]
"""


@pytest.fixture
def study_file(tmp_path):
    """Write a study of two cells. All tests share its shape, so that it compiles once."""

    def write(repeats=4, replace=("", ""), append=""):
        path = tmp_path / "study.toml"
        path.write_text(STUDY.format(repeats=repeats).replace(*replace) + append, "utf-8")
        return path

    return write
