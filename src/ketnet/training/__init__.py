"""The training loop, its costs and the graph strategies."""
