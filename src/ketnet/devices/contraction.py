"""The order in which a circuit's blocks are contracted, as a tensor network.

The state of all qubits is never formed. What does not depend on the network's parameters is
contracted once on the host, so the compiled step sees a few small tensors. Only the tensors of the
state preparations have an axis over the circuits, so all circuits share the rest of the work.
"""

from functools import lru_cache
from itertools import count
from typing import NamedTuple

import opt_einsum

from ketnet.devices.blocks import Block, fuse
from ketnet.devices.transpiling import Template

Legs = tuple[int, ...]

#: The leg over the circuits. All others are wires between blocks, of size 4.
CIRCUITS = 0
#: The best order is searched for up to the first number of tensors. A long circuit has the second.
_SEARCHED, _LONG = 12, 64


class Step(NamedTuple):
    """Contract tensors `first` and `second`, and append the result to the list of tensors."""

    first: int
    second: int
    equation: str


class Recipe(NamedTuple):
    """The compiled part of a contraction. It is static, and equal for circuits of one pattern.

    Attributes:
        cuts: For each of the network's blocks, whether each of its four legs (two out, two in) is
            the end of a wire. Such a leg is taken at the index of I: a trace, or a fresh qubit.
        sources: For each tensor from the host, `constant`, `left` or `right`.
        steps: The contraction of the network's blocks, followed by the host's tensors.
    """

    cuts: tuple[tuple[bool, ...], ...]
    sources: tuple[str, ...]
    steps: tuple[Step, ...]


class Plan(NamedTuple):
    """How to contract the blocks, followed by the factors of the observable.

    Attributes:
        blocks: The fused circuit.
        cuts: The ends of wires, for every block.
        folding: The steps on the host.
        kept: The tensors that are left after them.
        recipe: The rest.
        numbers: The numbers that the steps produce: in all, and in addition for each circuit.
    """

    blocks: list[Block]
    cuts: list[tuple[bool, ...]]
    folding: list[Step]
    kept: list[int]
    recipe: Recipe
    numbers: tuple[int, int]


@lru_cache(maxsize=64)
def plan(template: Template, factors: tuple[Legs, ...], circuits: int) -> Plan:
    """Plan the expectation of an observable whose factors read the given classical bits.

    The order suits about this number of `circuits`.
    """
    blocks, read = fuse(template)
    ends = {wire: block for block in blocks for wire in block.wires}
    labels = count(1)
    open_legs: dict[int, int | None] = {}
    legs: list[Legs] = []
    cuts = []
    for block in blocks:
        before = [open_legs.get(wire) for wire in block.wires]
        for wire in block.wires:
            open_legs[wire] = next(labels) if ends[wire] is not block or wire in read else None
        around = [open_legs[wire] for wire in block.wires] + before
        cuts.append(tuple(leg is None for leg in around))
        legs.append((CIRCUITS,) * (block.source in ("left", "right")) + tuple(filter(None, around)))
    legs += [tuple(open_legs[read[bit]] or 0 for bit in bits) for bits in factors]
    sources = [block.source for block in blocks] + ["constant"] * len(factors)

    folding, alive = _fold(legs, sources)
    varying = [index for index in alive if sources[index] == "network"]
    kept = [index for index in alive if sources[index] != "network"]
    place = {index: position for position, index in enumerate(varying + kept)}
    steps, made = _order(
        [legs[index] for index in place], [place[index] for index in alive], circuits
    )
    recipe = Recipe(
        tuple(cuts[index] for index in varying), tuple(sources[index] for index in kept), steps
    )
    shared = sum(_size(result) for result in made if CIRCUITS not in result)
    each = sum(_size(result) for result in made + legs if CIRCUITS in result)
    return Plan(blocks, cuts, folding, kept, recipe, (shared, each))


def _size(legs: Legs, circuits: int = 1) -> int:
    return 4 ** (len(legs) - 1) * circuits if CIRCUITS in legs else 4 ** len(legs)


def _joined(first: Legs, second: Legs) -> Legs:
    """The legs of a product: shared wires are summed, and the circuits stay."""
    wires = [leg for leg in first + second if leg and (leg in first) != (leg in second)]
    return (CIRCUITS,) * (CIRCUITS in first + second) + tuple(wires)


def _contract(legs: list[Legs], first: int, second: int) -> Step:
    legs.append(_joined(legs[first], legs[second]))
    present = dict.fromkeys(legs[first] + legs[second])
    symbols = {leg: opt_einsum.get_symbol(i) for i, leg in enumerate(present)}
    a, b, out = ("".join(symbols[leg] for leg in legs[i]) for i in (first, second, -1))
    return Step(first, second, f"{a},{b}->{out}")


def _fold(legs: list[Legs], sources: list[str]) -> tuple[list[Step], list[int]]:
    """Merge neighbours that are known on the host, as long as the result stays small.

    Each tensor that is left takes time to compile, so a long circuit merges up to three wires.
    """
    steps: list[Step] = []
    alive = list(range(len(legs)))
    most = 4 ** (6 if len(legs) > _LONG else 4)

    def worthwhile(first: int, second: int) -> bool:
        varying = {sources[first], sources[second]} - {"constant"}
        touching = set(legs[first]) & set(legs[second]) - {CIRCUITS}
        if "network" in varying or len(varying) > 1 or not touching:
            return False
        room = max(_size(legs[first]), _size(legs[second]), 0 if varying else most)
        return _size(_joined(legs[first], legs[second])) <= room

    position = 0
    while position < len(alive):
        first = alive[position]
        second = next((one for one in alive if one != first and worthwhile(first, one)), None)
        if second is None:
            position += 1
            continue
        steps.append(_contract(legs, first, second))
        sources.append(max(sources[first], sources[second]))
        alive[position] = len(legs) - 1
        alive.remove(second)
        position = alive.index(len(legs) - 1)
    return steps, alive


def _order(
    legs: list[Legs], in_time: list[int], circuits: int
) -> tuple[tuple[Step, ...], list[Legs]]:
    """The cheapest of a search and a sweep in either direction, and the legs of its results."""
    sizes = {leg: _size((leg,), circuits) for tensor in legs for leg in tensor}
    search = opt_einsum.paths.greedy
    if len(legs) <= _SEARCHED:
        search = opt_einsum.paths.dynamic_programming
    waiting, searched = list(range(len(legs))), []
    for positions in search(list(map(frozenset, legs)), frozenset([CIRCUITS]), sizes):
        first, *rest = (waiting.pop(position) for position in sorted(positions, reverse=True))
        for second in rest:
            searched.append((first, second))
            first = len(legs) + len(searched) - 1
        waiting.append(first)
    paths = [searched] + [
        list(zip([order[0], *range(len(legs), 2 * len(legs))], order[1:], strict=False))
        for order in (in_time, in_time[::-1])
    ]

    def work(path: list[tuple[int, int]]) -> int:
        made, total = list(legs), 0
        for first, second in path:
            total += _size(tuple({*made[first], *made[second]}), circuits)
            made.append(_joined(made[first], made[second]))
        return total

    given, works = len(legs), list(map(work, paths))
    works[0] *= 2 if given > _LONG else 1  # a long sweep compiles as one loop
    steps = tuple(_contract(legs, *pair) for pair in paths[works.index(min(works))])
    return steps, legs[given:]
