"""The options that choose a device, shared by the commands that train."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ketnet import devices
from ketnet.errors import InputError

if TYPE_CHECKING:
    from ketnet.devices.base import Device


def _option(name: str, text: str, value: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(name, help=text, metavar=value, rich_help_panel="Device")


Backend = Annotated[
    str | None,
    _option("--backend", "Simulate this IBM device's noise, such as fake_casablanca.", "NAME"),
]
Shots = Annotated[int | None, _option("--shots", "Shots for each circuit.", "N")]
UseSampler = Annotated[
    bool, _option("--sampler", "Take gradients from shots too, in Aer, as a real device would.")
]
Real = Annotated[
    bool, _option("--real", "Run on the real device, at the cost of your saved IBM account.")
]
MaxShots = Annotated[
    int | None, _option("--max-shots", "The budget of shots, with --sampler or --real.", "N")
]
ReuseQubits = Annotated[
    bool, _option("--reuse-qubits", "Reset discarded qubits and use them again.")
]


def device_from_options(
    backend: str | None,
    shots: int | None = None,
    sampler: bool = False,
    real: bool = False,
    max_shots: int | None = None,
    *,
    journal: Path | None = None,
    seed: int = 0,
    reuse_qubits: bool = False,
) -> Device | None:
    """The device that the options ask for, or None for exact simulation."""
    if max_shots is not None and not (sampler or real):
        raise InputError("--max-shots: expected --sampler or --real with it")
    if backend is None:
        if shots is not None or sampler or real or reuse_qubits:
            raise InputError("--shots, --sampler, --real and --reuse-qubits need --backend NAME")
        return None
    options: dict[str, Any] = {"seed": seed, "reuse_qubits": reuse_qubits}
    if shots is not None:
        options["shots"] = shots
    if not (sampler or real):
        return devices.Noisy(backend, **options)
    chosen = devices.backend(backend, real=real)
    return devices.Sampler(chosen, max_shots=max_shots, journal=journal, **options)
