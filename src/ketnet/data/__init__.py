"""Pairs of states, graphs over them, and data sets."""
