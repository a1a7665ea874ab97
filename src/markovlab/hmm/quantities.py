"""The natural parameters of an HMM, and what is derived from them, for a batch of thetas."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from markovlab.core.links import POSITIVE, PROBABILITY, REAL, Link

if TYPE_CHECKING:
    from markovlab.hmm.likelihood import HMMLikelihood

# A stay lasts at least one step, so its interval is made on the log of the excess.
DWELL = Link("dwell", lambda x: POSITIVE.forward(x - 1), lambda x: 1 + POSITIVE.inverse(x), 1.0)


def parameters(likelihood: HMMLikelihood, theta: np.ndarray) -> dict[str, np.ndarray]:
    """Whole arrays by name, as restrictions see them."""
    matrices = likelihood.transitions.matrices(theta)
    leaving = (matrices * (1 - np.eye(likelihood.states))[..., None]).sum(axis=1)
    found = {
        "transitions": matrices,
        "stationary": likelihood.transitions.stationary(theta),
        "dwell_times": 1 / np.maximum(leaving, 1e-300),
    }
    if design := likelihood.transitions.design:
        slopes = likelihood.transitions.effects(theta)[:, :, 1:] / design.scale[:, None]
        found |= {name: slopes[:, :, k] for k, name in enumerate(design.names)}
    for stream, values in zip(
        likelihood.emissions.streams, likelihood.emissions.values(theta), strict=True
    ):
        found |= {stream.prefix + name: value for name, value in values.items()}
    return found


def quantities(likelihood: HMMLikelihood, theta: np.ndarray) -> dict[str, tuple[np.ndarray, Link]]:
    """Single numbers by name, as summaries list them."""
    known, layout, states = (
        parameters(likelihood, theta),
        likelihood.transitions,
        range(likelihood.states),
    )
    found: dict[str, tuple[np.ndarray, Link]] = {}
    for term in layout.terms:
        table, link = (known["transitions"], PROBABILITY) if term == "a" else (known[term], REAL)
        for i, j in zip(layout.origin, layout.target, strict=True):
            found[f"{term}[{i + 1},{j + 1}]"] = table[i, j], link
    for stream in likelihood.emissions.streams:
        for parameter in stream.family.reported():
            name = stream.prefix + parameter.name
            if parameter.name in stream.family.shared:
                found[name] = known[name][0], parameter.link
            else:
                found |= {f"{name}[{i + 1}]": (known[name][i], parameter.link) for i in states}
    if likelihood.states > 1:
        found |= {f"stationary[{i + 1}]": (known["stationary"][i], PROBABILITY) for i in states}
        found |= {f"dwell[{i + 1}]": (known["dwell_times"][i], DWELL) for i in states}
    return found
