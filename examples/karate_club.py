"""Zachary's karate club: which side did each member take when the club split?

The edges are observed friendships, so the graph is not made from the targets. Each member has a
random input state, and the target is |0> for one side and |1> for the other. Four members are
labelled. The inputs of the others are seen in training; their targets are not.
"""

import networkx as nx
import numpy as np

import ketnet as kn

club = nx.karate_club_graph()
sides = {member: [1, 0] if side == "Mr. Hi" else [0, 1] for member, side in club.nodes(data="club")}
draws = [kn.datasets.on_graph(club, sides, labelled=4, seed=seed, qubits=4) for seed in range(5)]

print("strategy   labelled  unlabelled")
scores = {}
for name in ("ignore", "delayed", "propagate"):
    strategy = kn.graph.STRATEGIES[name]()
    fits = kn.train_many(
        [
            kn.Task(
                kn.UnitaryDQNN([4, 1], seed=seed), train, test=test, strategy=strategy, epochs=200
            )
            for seed, (train, test) in enumerate(draws)
        ]
    )
    labelled = np.mean([fit.history["train_fidelity"][-1] for fit in fits])
    scores[name] = np.mean([fit.history["test_fidelity"][-1] for fit in fits])
    print(f"{name:10} {labelled:8.2f} {scores[name]:11.2f}")

assert scores["propagate"] > scores["ignore"] + 0.1
