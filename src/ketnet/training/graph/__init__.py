"""How training uses a graph."""
