import dense
import numpy as np
import pytest

import ketnet as kn
from ketnet.quantum import planar
from ketnet.storage.archive import read_archive
from ketnet.training.checkpoints import FORMAT, VERSION


@pytest.mark.parametrize("name", ["backprop_1-2-1", "backprop_2-3-2"])
def test_rounds_match_the_authors_code(name):
    values = dense.reference(name)
    net = kn.UnitaryDQNN.from_perceptrons(dense.perceptrons(values))
    data = kn.StatePairs(values["inputs"], values["targets"])
    optimizer = kn.QuantumBackprop(float(values["ep"] / values["lda"]))
    np.testing.assert_allclose(net(data.inputs), values["outputs"], atol=1e-12, rtol=0)
    for rounds, prefix in (1, "Uround1"), (20, "Ufinal"):
        fit = kn.train(net, data, epochs=rounds, optimizer=optimizer)
        pairs = zip(fit.network.perceptrons, dense.perceptrons(values, prefix), strict=True)
        for found, expected in pairs:
            np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)
    np.testing.assert_allclose(fit.history["train_fidelity"], values["costs"], atol=1e-12, rtol=0)
    np.testing.assert_allclose(
        fit.network(data.inputs), values["outputs_final"], atol=1e-12, rtol=0
    )


def test_perceptrons_stay_unitary(tmp_path):
    values, file = dense.reference("backprop_1-2-1"), tmp_path / "checkpoint.npz"
    data = kn.StatePairs(values["inputs"], kn.random_states(1, len(values["inputs"]), 0))
    net = kn.UnitaryDQNN.from_perceptrons(dense.perceptrons(values))
    kn.train(net, data, epochs=100_000, optimizer=kn.QuantumBackprop(0.5), checkpoint=file)
    # The checkpoint has the matrices that the loop multiplied, before any logarithm is taken.
    for layer in range(2):
        matrices = planar.to_matrices(read_archive(file, FORMAT, VERSION)[1][f"state_0_{layer}"])
        assert abs(matrices.conj().mT @ matrices - np.eye(matrices.shape[1])).max() < 1e-13


def test_other_networks_are_refused():
    data = kn.datasets.random_unitary(1, 2, 2, seed=0)[0]
    with pytest.raises(kn.InputError, match="needs a UnitaryDQNN"):
        kn.train(kn.CanDQNN([1, 1]), data, optimizer=kn.QuantumBackprop(0.1))
