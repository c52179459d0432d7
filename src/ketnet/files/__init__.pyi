from .graphs import read_graph
from .pairs import read_pairs
from .states import read_states, write_states
from .tables import read_table

__all__ = ["read_graph", "read_pairs", "read_states", "read_table", "write_states"]
