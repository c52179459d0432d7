"""The networks, and the layer-by-layer channel that they share."""
