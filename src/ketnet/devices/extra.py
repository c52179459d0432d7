"""The check for the optional Qiskit packages."""

from importlib.util import find_spec

from ketnet.errors import InputError


def require_qiskit() -> None:
    """Say in one line how to install Qiskit, Aer and the IBM runtime, if one is missing."""
    if not all(map(find_spec, ("qiskit", "qiskit_aer", "qiskit_ibm_runtime"))):
        raise InputError("circuits and devices need Qiskit: pip install 'ketnet[qiskit]'")
