"""Sweeps over networks, data, training and devices that resume, scale out and report."""

from ketnet.studies.runner import sweep
from ketnet.studies.spec import Study, read_study
from ketnet.studies.store import Store

__all__ = ["Store", "Study", "read_study", "sweep"]
