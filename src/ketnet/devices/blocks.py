"""A transpiled circuit fused into two-qubit blocks of real Pauli transfer matrices.

A state is its vector of `Tr(P rho)` over the Pauli strings, in the order IXYZ. A block is
`C_L R_L ... C_1 R_1 C_0`, where each *stage* `C` holds gates and noise that do not vary, and each
`R` turns the block's two wires about Z by angles that do.
"""

from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import PTM, Operator, SuperOp
from qiskit_aer.noise import PauliLindbladError

from ketnet.devices.lowering import STANDARD_GATES
from ketnet.devices.noise import Noise
from ketnet.devices.synthesis import Qubits
from ketnet.devices.transpiling import Template, instructions
from ketnet.errors import InputError

#: The slot of a wire that a link does not turn. Angle vectors end with a 0 for it.
STILL = -1

#: Aer drops the terms of an error that are less likely than this, and the two should agree.
_NEGLIGIBLE = 1e-10
_ZERO = np.outer([1.0, 0, 0, 1], [1.0, 0, 0, 0])  # to |0>, from any state
_TURNED = np.array([0.0, 1, 1, 0])
_SIGNS = np.array([0.0, 1, -1, 0])


class Item(NamedTuple):
    """An instruction with its noise, or the noise of a `rotation` whose angle is in a slot."""

    name: str
    params: tuple[float, ...]
    qubits: Qubits


@dataclass(eq=False)
class Block:
    """Gates on two wires, whose varying angles all come from one `source`.

    A wire is a qubit from one reset to the next. Each entry of `stages` lists (item or slot,
    positions in the block); each entry of `links` has a slot for either wire.
    """

    wires: list[int]
    source: str = "constant"
    stages: list[list[tuple[Item | int, Qubits]]] = field(default_factory=lambda: [[]])
    links: list[list[int]] = field(default_factory=list)
    reached: list[int] = field(default_factory=lambda: [0, 0])

    def add(self, entry: Item | int, wires: Qubits, source: str) -> None:
        """Append an item or a slot, as early as its wires allow."""
        places = tuple(self.wires.index(wire) for wire in wires)
        stage = max(self.reached[place] for place in places)
        if source == "constant":
            self.stages[stage].append((entry, places))
        else:
            if stage == len(self.links):
                self.links.append([STILL, STILL])
                self.stages.append([])
            self.links[stage][places[0]] = entry  # type: ignore[assignment]
            self.source, stage = source, stage + 1
        for place in places:
            self.reached[place] = stage


def fuse(template: Template) -> tuple[list[Block], list[int]]:
    """The blocks in time order, and the wire that each classical bit reads."""
    numbers = count()
    wire_of: dict[int, int] = {}
    groups: list[list[tuple[Item | int, Qubits, str]]] = []
    sources: list[str] = []
    latest: dict[int, list[int]] = {}

    def add(entry: Item | int, wires: Qubits, source: str = "constant") -> None:
        tops = {latest[wire][-1] if latest.get(wire) else None for wire in wires}
        top = tops.pop() if len(tops) == 1 else None
        if top is None or len({"constant", source, sources[top]}) > 2:
            top = len(groups)
            groups.append([])
            sources.append("constant")
            for wire in wires:
                stack = latest.setdefault(wire, [])
                if len(wires) == 2 and stack and _absorbable(groups[stack[-1]], sources[stack[-1]]):
                    groups[top] += groups[stack[-1]]
                    groups[stack[-1]] = []
                    sources[top] = max(sources[top], sources[stack.pop()])
                stack.append(top)
        groups[top].append((entry, wires, source))
        sources[top] = max(sources[top], source)  # "constant" sorts first

    for item, qubits in instructions(template.circuit):
        if len(qubits) > 2 or item.name not in STANDARD_GATES:
            raise InputError(f"Noisy cannot represent the backend's instruction {item.name!r}")
        for qubit in qubits:
            if qubit not in wire_of or item.name == "reset":
                wire_of[qubit] = next(numbers)
                add(Item("zero", (), ()), (wire_of[qubit],))
        wires = tuple(wire_of[qubit] for qubit in qubits)
        slots, params = _slots(item)
        for slot in slots:
            add(slot, wires, str(template.sources[slot]))
        add(Item(item.name, params, qubits), wires)

    blocks = []
    for group in filter(None, groups):
        wires = tuple(dict.fromkeys(wire for _, place, _ in group for wire in place))
        block = Block(list(wires))
        if len(wires) == 1:  # an idle wire makes up the pair
            block.wires.append(next(numbers))
            block.add(Item("zero", (), ()), (block.wires[1],), "constant")
        for step in group:
            block.add(*step)
        blocks.append(block)
    return blocks, [wire_of[qubit] for qubit in template.measured]


def _absorbable(group: list[tuple[Any, Qubits, str]], source: str) -> bool:
    """Whether gates on one wire may move into a new block. State preparation stays apart."""
    return source in ("constant", "network") and all(len(wires) == 1 for _, wires, _ in group)


def _slots(item: Any) -> tuple[list[int], tuple[float, ...]]:
    """Split a gate into Z rotations by its slots, and the gate with its slots at 0."""
    if not item.is_parameterized():
        return [], tuple(map(float, item.params))
    *others, angle = item.params
    free = sorted(getattr(angle, "parameters", ()), key=lambda parameter: parameter.index)
    plain = free and all(angle.gradient(parameter) == 1 for parameter in free)
    if item.name not in ("rz", "p", "u1", "u", "u3") or not plain:
        raise InputError(f"Noisy cannot represent a Z rotation that is run as {item.name!r}")
    at_zero = float(angle.bind(dict.fromkeys(free, 0.0)))
    return [parameter.index for parameter in free], (*map(float, others), at_zero)


def turn(matrices: Any, cosines: Any, sines: Any) -> Any:
    """`matrices @ (R(a) x R(b))` for Z rotations, given `(..., 2)` cosines and sines of (a, b).

    It works in NumPy and JAX. A rotation mixes X and Y, which trade places when IXYZ is reversed.
    """
    tensor = matrices.reshape(*matrices.shape[:-1], 4, 4)
    same = 1 - _TURNED + _TURNED * cosines[..., None]
    other = _SIGNS * sines[..., None]
    tensor = (
        tensor * same[..., 0, None, :, None] + tensor[..., ::-1, :] * other[..., 0, None, :, None]
    )
    tensor = tensor * same[..., 1, None, None, :] + tensor[..., ::-1] * other[..., 1, None, None, :]
    return tensor.reshape(*tensor.shape[:-2], 16)


def stage_matrices(blocks: list[Block], noise: Noise, angles: np.ndarray) -> list[np.ndarray]:
    """Each block's stages, shape `(links + 1, 16, 16)`, given the angles of the constant slots."""
    entries = [entry for block in blocks for stage in block.stages for entry in stage]
    slots: list[Any] = [entry for entry in entries if not isinstance(entry[0], Item)]
    pairs = np.zeros((len(slots), 2))
    for row, (slot, places) in enumerate(slots):
        pairs[row, places[0]] = angles[slot]
    known = dict(zip(slots, turn(np.eye(16), np.cos(pairs), np.sin(pairs)), strict=True))
    for item, places in set(entries) - set(slots):
        assert isinstance(item, Item)
        error = None if item.name == "zero" else noise.after(item.name, item.qubits)
        channel = None if error is None else _Channel(error.id, error)
        known[item, places] = _transfer(item.name, item.params, places, channel)

    def product(stage: list[Any]) -> np.ndarray:
        return reduce(np.dot, [known[entry] for entry in reversed(stage)], np.eye(16))

    return [np.array([product(stage) for stage in block.stages]) for block in blocks]


@dataclass(frozen=True)
class _Channel:
    """One of Aer's errors, hashed by its id."""

    id: str
    error: Any = field(compare=False)


@lru_cache(maxsize=4096)
def _transfer(name: str, params: tuple[float, ...], places: Qubits, error: Any) -> np.ndarray:
    """The 16 x 16 matrix of an instruction followed by its error."""
    if name in ("zero", "reset", "measure"):
        matrix = _ZERO if name == "zero" else np.eye(4)
    else:
        matrix = PTM(Operator(STANDARD_GATES[name].base_class(*params))).data.real
    if error is not None:
        matrix = _error_matrix(error) @ matrix
    if len(places) == 1:
        return np.kron(np.eye(4), matrix) if places[0] else np.kron(matrix, np.eye(4))
    # Qiskit's first qubit is the least significant.
    return matrix if places[0] else matrix.reshape([4] * 4).transpose(1, 0, 3, 2).reshape(16, 16)


@lru_cache(maxsize=1024)
def _error_matrix(channel: _Channel) -> np.ndarray:
    error = channel.error
    if isinstance(error, PauliLindbladError):
        error = error.to_quantum_error()
    terms = zip(error.probabilities, error.circuits, strict=True)
    known: dict[Any, np.ndarray] = {}
    try:
        total = sum(p * _superoperator(term, known) for p, term in terms if p > _NEGLIGIBLE)
        return PTM(SuperOp(total)).data.real
    except QiskitError as fault:
        raise InputError(f"noise_model: Noisy cannot represent an error: {fault}") from None


def _superoperator(term: QuantumCircuit, known: dict[Any, np.ndarray]) -> np.ndarray:
    """An error has up to hundreds of terms, made of a few instructions that `known` remembers."""
    matrix = np.eye(4**term.num_qubits)
    for item, qubits in instructions(term):
        plain = item.name in STANDARD_GATES or item.name in ("pauli", "kraus")
        key = (item.name, qubits, np.array(item.params).tobytes()) if plain else None
        if key is None or key not in known:
            alone = term.copy_empty_like()
            alone.append(item)
            known[key] = SuperOp(alone).data
        matrix = known[key] @ matrix
    return matrix
