"""Ready-made data sets. Each returns `(train, test)`, and the same `seed` gives the same data."""

from ketnet.datasets.channels import corrupted_labels, noisy_channel, noisy_ghz, random_unitary
from ketnet.datasets.graphs import connected_clusters, connected_line, on_graph

__all__ = [
    "connected_clusters",
    "connected_line",
    "corrupted_labels",
    "noisy_channel",
    "noisy_ghz",
    "on_graph",
    "random_unitary",
]
