import subprocess
import sys

import dense
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.quantum_info import DensityMatrix, Operator, Statevector, partial_trace

import ketnet as kn
from ketnet.cli import main
from ketnet.devices import synthesis
from ketnet.quantum.circuit import Circuit, Gate

NETWORKS = {
    "can 3-2": lambda: kn.CanDQNN([3, 2], seed=0),
    "can 2-1-2": lambda: kn.CanDQNN([2, 1, 2], seed=1),
    "unitary 2-1-2": lambda: kn.UnitaryDQNN([2, 1, 2], seed=2, start="haar"),
    "unitary 3-1": lambda: kn.UnitaryDQNN([3, 1], seed=2),
    "qaoa 1-1": lambda: kn.QAOA([1, 1], seed=3),
    "qaoa 2-2": lambda: kn.QAOA([2, 2], layers=3, seed=3),
    "qaoa 3-2": lambda: kn.QAOA([3, 2], layers=1, seed=4),
    "qaoa 1-2": lambda: kn.QAOA([1, 2], layers=1, seed=5),
    "qaoa on Paulis": lambda: kn.QAOA(
        [2, 2], layers=2, generators=(np.diag([1, -1, -1, 1]), np.eye(4)[[1, 0, 3, 2]]), seed=6
    ),
}


def output(circuit, ket, ends):
    """What Qiskit makes of `ket` on the circuit's inputs."""
    start = QuantumCircuit(circuit.num_qubits)
    start.prepare_state(ket, ends["inputs"])
    state = Statevector(start)
    state = (DensityMatrix(state) if "reset" in circuit.count_ops() else state).evolve(circuit)
    kept = sorted(ends["outputs"])
    matrix = partial_trace(state, [q for q in range(circuit.num_qubits) if q not in kept]).data
    axes = [len(kept) - 1 - kept.index(qubit) for qubit in ends["outputs"][::-1]]
    tensor = matrix.reshape([2] * 2 * len(kept))
    return tensor.transpose(*axes, *np.add(axes, len(kept))).reshape(matrix.shape)


def check(circuit, net, ends):
    size = 2 ** net.widths[0]
    kets = np.array([np.eye(size)[1], kn.random_states(net.widths[0], 1, seed=0)[0]])
    found = [output(circuit, ket, ends) for ket in kets]
    np.testing.assert_allclose(found, dense.outputs(net, kets), atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", NETWORKS)
def test_qiskit_and_both_openqasm_versions_give_the_outputs(name, tmp_path):
    net = NETWORKS[name]()
    circuit = kn.to_qiskit(net)
    check(circuit, net, circuit.metadata)
    kn.save(net, tmp_path / "model.npz")
    for file, load in (("a.qasm", qasm2.load), ("a.qasm3", qasm3.load)):
        assert main(["export", str(tmp_path / "model.npz"), "--out", str(tmp_path / file)]) == 0
        assert f"// outputs: {circuit.metadata['outputs']}" in (tmp_path / file).read_text()
        check(load(tmp_path / file), net, circuit.metadata)


@pytest.mark.parametrize("elementary", [False, True])
@pytest.mark.parametrize("kind", [kn.CanDQNN, kn.UnitaryDQNN])
def test_reused_qubits_are_those_of_two_layers(kind, elementary):
    net = kind([2, 1, 2, 2, 1], seed=0)
    circuit = kn.to_qiskit(net, reuse_qubits=True, elementary=elementary)
    assert circuit.num_qubits == 4
    check(circuit, net, circuit.metadata)


def test_angles_near_special_values_keep_their_digits():
    net = kn.UnitaryDQNN([2, 1], seed=0)
    for size in (0, 1e-10, 1e-7, 1e-4):
        small = net.with_parameters(size * np.asarray(net.parameters))
        circuit = kn.to_qiskit(small, elementary=True)
        check(circuit, small, circuit.metadata)


def test_standard_gates_keep_their_matrix_when_lowered():
    gates = [("cry", (2, 0), (1,)), ("rx", (1,), (0,)), ("rzz", (0, 1), (1,)), ("mcx", (0, 2, 1))]
    circuit = Circuit(3, (0, 1, 2), (0, 1, 2), tuple(Gate(*gate) for gate in gates))
    forms = [kn.to_qiskit(circuit, [0.3, 1.1], elementary=flag) for flag in (False, True)]
    assert Operator(forms[0]).equiv(forms[1])


@given(st.integers(1, 4), st.integers(0, 99), st.booleans())
def test_every_state_is_prepared_by_one_pattern(qubits, seed, sparse):
    kets = kn.random_states(qubits, 1, seed)
    if sparse:
        kets = np.eye(2**qubits, dtype=complex)[[seed % 2**qubits]]
    circuit = QuantumCircuit(qubits)
    for name, places, angle, *_ in synthesis.state(tuple(range(qubits))[::-1], kets):
        getattr(circuit, name)(*([] if angle is None else angle), *places)
    assert abs(np.vdot(Statevector(circuit), kets[0])) == pytest.approx(1, abs=1e-12)
    assert circuit.count_ops().get("cx", 0) == [0, 1, 4, 9][qubits - 1]


def test_the_command_draws_and_does_not_overwrite(tmp_path, capsys):
    kn.save(kn.CanDQNN([1, 1], seed=0), tmp_path / "model.npz")

    def export(name, *options):
        return main(
            ["export", str(tmp_path / "model.npz"), "--out", str(tmp_path / name), *options]
        )

    assert export("a.png") == export("a.txt") == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "Rxx" in (tmp_path / "a.txt").read_text(encoding="utf-8")
    assert export("a.qasm", "--qasm", "3") == 0
    assert export("a.qasm") == export("model.npz", "--force") == export("b.qasm", "--shallow") == 2
    assert "--force overwrites it" in capsys.readouterr().err
    assert (tmp_path / "a.qasm").read_text().startswith("OPENQASM 3")
    assert export("a.qasm", "--force") == 0
    assert (tmp_path / "a.qasm").read_text().startswith("OPENQASM 2")


def test_without_qiskit_one_line_says_how_to_install_it(tmp_path):
    kn.save(kn.CanDQNN([1, 1], seed=0), tmp_path / "model.npz")
    script = """
import sys; sys.modules["qiskit"] = None
import ketnet, ketnet.cli
ketnet.cli.main(["export", "model.npz", "--out", "a.qasm"])
try: ketnet.devices.Noisy
except ValueError as error: print(error, file=sys.stderr)
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert [line.endswith("'ketnet[qiskit]'") for line in run.stderr.splitlines()] == [True, True]
