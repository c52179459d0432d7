"""Time `kn.train` beside PennyLane, TensorCircuit-NG and Qulacs.

    python benchmarks/speed.py [PART OF A CASE'S NAME ...]

Every contender runs in a fresh process on the same problem, and must give the same losses.
A step is cost, gradient and Adam update on 10 pairs, or on the 8 vertices of a graph.
"""

import json
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import best_time, duration, in_process, table, timed
from peers import GAMMA, PEERS, RATE

JAX_PEERS = tuple(name for name in PEERS if name != "Qulacs")
FUSED = tuple(name for name in PEERS if "fused" in name)


class Case(NamedTuple):
    kind: str
    widths: tuple
    epochs: int
    must: float | None
    aim: float | None
    peers: tuple = JAX_PEERS
    graph: bool = False
    runs: int = 1
    whole: bool = False


UNEQUAL = (5, 4, 3), (3, 4, 5), (3, 5, 4), (3, 6, 3), (2, 8, 2), (5, 2, 5), (5, 5, 2), (7, 5)
WIDE = (*FUSED, "TensorCircuit-NG", "Qulacs")
CASES = {
    "CAN 3-1, graph cost": Case("can", (3, 1), 500, 5, 10, graph=True),
    "CAN 2-2": Case("can", (2, 2), 500, 5, 10),
    "CAN 2-3-2": Case("can", (2, 3, 2), 500, 5, 10),
    "unitary 3-1, graph cost": Case("unitary", (3, 1), 500, 3, 10, FUSED, graph=True),
    "unitary 2-2": Case("unitary", (2, 2), 500, 3, 10, FUSED),
    "unitary 2-3-2": Case("unitary", (2, 3, 2), 500, 3, 10, FUSED),
    "QAOA 3-1, graph cost": Case("qaoa", (3, 1), 500, 3, 10, FUSED, graph=True),
    "QAOA 2-2": Case("qaoa", (2, 2), 500, 3, 10, FUSED),
    "100 runs of CAN 3-1, graph cost": Case("can", (3, 1), 500, 4, 8, graph=True, runs=100),
    "CAN 4-4-4": Case("can", (4, 4, 4), 200, 50, 100, WIDE),
    **{
        f"CAN {'-'.join(map(str, widths))}": Case("can", widths, 200, 30, 60, WIDE)
        for widths in UNEQUAL
    },
    "CAN 6-6-6": Case("can", (6, 6, 6), 50, 500, 1000, (*FUSED, "Qulacs")),
    "whole process, CAN 3-1, graph cost": Case("can", (3, 1), 500, 2, 4, graph=True, whole=True),
}
NETWORKS = {"can": "CanDQNN", "unitary": "UnitaryDQNN", "qaoa": "QAOA"}


def tasks(case):
    """The runs of a case, as ketnet sees them."""
    import ketnet as kn

    made = []
    for seed in range(case.runs):
        net = getattr(kn, NETWORKS[case.kind])(case.widths, seed=seed)
        if case.graph:
            data = kn.datasets.connected_clusters(labelled=3, seed=seed)[0]
        else:
            ends = [kn.random_states(case.widths[end], 10, seed + 1 - end) for end in (0, -1)]
            data = kn.StatePairs(*ends)
        strategy = kn.graph.Constant(GAMMA) if case.graph else None
        made.append(kn.Task(net, data, epochs=case.epochs, learning_rate=RATE, strategy=strategy))
    return made


def as_problem(tasks):
    """The arrays of the same runs, as the peers see them."""
    runs = []
    for task in tasks:
        data = task.data
        targets = np.zeros((len(data), data.targets.shape[1]), complex)
        targets[data.labelled] = data.targets
        run = {"parameters": task.net.parameters, "inputs": data.inputs, "targets": targets}
        run["weights"] = targets.any(axis=1) / len(data.labelled)
        if task.net.kind == "qaoa":
            run["generators"] = task.net.generators
        if data.graph is not None:
            adjacency = data.graph.adjacency().toarray()
            run["laplacian"] = np.diag(adjacency.sum(axis=1)) - adjacency
        runs.append(run)
    return {name: np.array([run[name] for run in runs]) for name in runs[0]}


def ketnet_trainer(case):
    import ketnet as kn

    made = tasks(case)
    if case.runs == 1:
        return lambda: np.array([kn.train(**vars(made[0])).history["loss"]])
    return lambda: np.array([fit.history["loss"] for fit in kn.train_many(made)])


def measure(contender, name, file):
    """One contender on one case, in this process."""
    case = CASES[name]
    epochs = case.epochs
    if contender == "ketnet":
        train = ketnet_trainer(case)
    else:
        # A peer's loop has no cost per call to spread, so a few of its slow steps are enough.
        qubits = sum(case.widths)
        epochs = 2 if qubits > 12 else 10 if qubits > 8 else 50 if case.runs > 1 else epochs
        problem = {"kind": case.kind, "widths": case.widths, **np.load(file)}
        train = PEERS[contender](problem, epochs)
    first, losses = timed(train)
    repeats = int(np.clip(1 / timed(train)[0], 1, 200)) if not case.whole else 0
    warm = best_time(train, repeats) if repeats else 0
    step = warm / epochs / case.runs
    print(json.dumps({"step": step, "compile": first - warm, "losses": losses[:, :5].tolist()}))


def compare(name, folder):
    """A row of the table."""
    case, file, results = CASES[name], Path(folder) / "problem.npz", {}
    np.savez(file, **as_problem(tasks(case)))

    def contenders():
        """All once, then ketnet and the best peers in turn, so that no slow minute decides."""
        yield from ("ketnet", *case.peers)
        ranked = sorted(set(results) - {"ketnet"}, key=lambda peer: results[peer]["time"])
        yield from ("ketnet", *ranked[:2]) * 3 if case.whole else ()
        yield from ("ketnet", ranked[0]) * (1 if sum(case.widths) > 12 else 2)

    for contender in contenders():
        try:
            result = in_process(__file__, "--one", contender, name, file)
        except subprocess.CalledProcessError:
            if contender == "ketnet":
                raise
            print(f"{name}: {contender} did not finish", file=sys.stderr)
            continue
        result["time"] = result["seconds" if case.whole else "step"]
        results[contender] = min(result, results.get(contender, result), key=itemgetter("time"))
        losses = np.array(result["losses"])
        ours = np.array(results["ketnet"]["losses"])[:, : losses.shape[1]]
        np.testing.assert_allclose(losses, ours, atol=1e-6, err_msg=f"{name}: {contender}")
        print(f"{name}: {contender} {duration(result['time'])}", file=sys.stderr)
    ours = results.pop("ketnet")
    fastest, peer = min(results.items(), key=lambda item: item[1]["time"])
    native = [result["time"] for contender, result in results.items() if contender not in FUSED]
    return [
        name,
        duration(ours["time"]),
        f"{duration(peer['time'])}, {fastest}",
        f"**{peer['time'] / ours['time']:.1f}x**",
        f"{case.must}x / {case.aim}x",
        f"{min(native) / ours['time']:.1f}x" if native else "",
        "" if case.whole else f"{ours['compile']:.1f} / {max(0, peer['compile']):.1f}",
        f"{ours['peak_mb']:.0f} / {peer['peak_mb']:.0f}",
    ]


def widest():
    """A step of CAN 8-8-8, and NumPy's product of two complex 2048 x 2048 matrices."""
    train = ketnet_trainer(Case("can", (8, 8, 8), 10, None, None))
    first, _ = timed(train)
    warm, matrix = best_time(train, 2), np.random.default_rng(0).random((2048, 4096)).view(complex)
    product = best_time(lambda: matrix @ matrix, 3)
    print(json.dumps({"step": warm / 10, "compile": first - warm, "product": product}))


def backpropagation():
    """A round of backpropagation and an Adam step of the same network."""
    import ketnet as kn

    rows = []
    for widths, epochs in ([2, 2], 1000), ([2, 3, 2], 1000), ([4, 4, 4], 200):
        (task,) = tasks(Case("unitary", widths, epochs, None, None))
        net = kn.UnitaryDQNN(widths, start="haar")
        back, adam = (
            best_time(lambda o=o, n=net, t=task: kn.train(n, t.data, epochs=t.epochs, optimizer=o))
            for o in (kn.QuantumBackprop(0.1), None)
        )
        times = duration(back / epochs), duration(adam / epochs)
        rows.append(["-".join(map(str, widths)), *times, f"{back / adam:.2f}"])
    return rows


def main(words):
    def wanted(name):
        return not words or any(word in name for word in words)

    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(name, folder) for name in CASES if wanted(name)]
    headers = ["work", "ketnet", "fastest peer", "ratio", "must / aim", "against built-in gates"]
    table([*headers, "compiling, s: ours / peer", "peak MB: ours / peer"], rows)
    if wanted("CAN 8-8-8"):
        result = in_process(__file__, "--widest")
        print(
            f"\nCAN 8-8-8: a step takes {duration(result['step'])}, "
            f"{result['step'] / result['product']:.2f} times NumPy's product "
            f"({duration(result['product'])}; must 1.5, aim 0.7), in {result['peak_mb']:.0f} MB\n"
        )
    if wanted("backpropagation"):
        table(["unitary network", "backpropagation", "Adam", "ratio (must 1.5)"], backpropagation())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(*sys.argv[2:])
    elif sys.argv[1:2] == ["--widest"]:
        widest()
    else:
        main(sys.argv[1:])
