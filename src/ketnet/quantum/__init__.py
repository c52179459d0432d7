"""States and their checks, distances, gates and circuits."""
