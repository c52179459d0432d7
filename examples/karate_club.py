"""Zachary's karate club: which side did each member take when the club split?

The edges are observed friendships, so the graph is not made from the targets. Each member has a
random input state, and the target is |0> for one side and |1> for the other. Only the two leaders
are labelled. The inputs of the others are seen in training; their targets are not.
"""

import networkx as nx
import numpy as np

import ketnet as kn

club = nx.karate_club_graph()
sides = {member: [1, 0] if side == "Mr. Hi" else [0, 1] for member, side in club.nodes(data="club")}
train, test = kn.datasets.on_graph(club, sides, labelled=[0, 33], qubits=4)
everyone, _ = kn.datasets.on_graph(club, sides, labelled=34, qubits=4)

guesses = kn.graph.guess_targets(train).targets
right = np.sum(abs(guesses).argmax(axis=1) == abs(test.targets).argmax(axis=1))
print(f"The graph alone puts {right} of {len(test)} members on the right side.")

print("fidelity    labelled  unlabelled")
scores = {}
for name, data, strategy in [
    ("Ignore", train, kn.graph.Ignore()),
    ("Delayed", train, kn.graph.Delayed()),
    ("Propagate", train, kn.graph.Propagate()),
    ("all labels", everyone, kn.graph.Ignore()),  # the most that this network can store
]:
    fit = kn.train(kn.UnitaryDQNN([4, 1], seed=1), data, strategy=strategy, epochs=80)
    scores[name] = kn.mean_fidelity(fit.network, test)
    print(f"{name:11} {fit.history['train_fidelity'][-1]:8.2f} {scores[name]:11.2f}")

assert scores["Propagate"] > scores["Ignore"] + 0.1
