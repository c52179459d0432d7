"""Verdicts on a study's claims, computed from its runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ketnet.studies.results import Estimate, Results, estimate
from ketnet.studies.spec import Claim

HOLDS, IN_PART, UNDECIDED, FAILS = "holds", "holds in part", "undecided", "does not hold"


class Finding(NamedTuple):
    """The measured effect and the verdict for one choice on the axes in a claim's `each`."""

    labels: dict[str, Any]
    effect: Estimate
    verdict: str


class Judgement(NamedTuple):
    """A claim, what was found for each of its cases, and the verdict on all of them."""

    claim: Claim
    findings: list[Finding]
    verdict: str

    @property
    def tally(self) -> str:
        """How many of several cases hold, such as `5 of 6 hold`."""
        held = sum(finding.verdict == HOLDS for finding in self.findings)
        return f"{held} of {len(self.findings)} hold" if self.claim.each else ""


def judge(results: Results, claim: Claim) -> Judgement:
    """A claim holds if it holds in every case, and does not if one case refutes it."""
    findings = []
    for labels in results.grid.choices(claim.each, claim.where):
        where = claim.where | labels
        samples = _difference(results, claim, where)
        if claim.baseline is not None:
            samples = samples - _difference(results, claim, where | claim.baseline)
        effect = estimate(samples)
        findings.append(Finding(labels, effect, verdict(effect, claim.expect, claim.margin)))
    verdicts = {finding.verdict for finding in findings}
    overall = FAILS if FAILS in verdicts else IN_PART if len(verdicts) > 1 else verdicts.pop()
    return Judgement(claim, findings, overall)


def verdict(effect: Estimate, expect: str, margin: float) -> str:
    """Whether the interval lies wholly inside the claimed range, wholly outside it, or neither."""
    ranges = {"greater": (margin, np.inf), "less": (-np.inf, -margin), "close": (-margin, margin)}
    least, most = ranges[expect]
    if least < effect.low and effect.high < most:
        return HOLDS
    return FAILS if effect.high <= least or effect.low >= most else UNDECIDED


def _difference(results: Results, claim: Claim, where: Mapping[str, Any]) -> np.ndarray:
    """The effect in each repeat."""

    def side(choice: Mapping[str, Any]) -> np.ndarray:
        picked = {**where, **choice}
        metric, epoch = picked.pop("metric", claim.metric), picked.pop("epoch", None)
        values = results.values(results.grid.select(picked), metric, epoch)
        if claim.statistic == "spread":  # Levene's measure: the distance from the cell's mean
            values = abs(values - estimate(values.T).mean[:, None])
        return values.mean(axis=0)

    against = side(claim.against) if isinstance(claim.against, dict) else claim.against
    return side(claim.of) - against
