"""Names for hidden states, from what the animals do in them."""

import numpy as np
import pandas as pd

from markovlab.hmm.families.circular import Circular
from markovlab.hmm.result import HMMFit
from markovlab.study.columns import MOTION

ALIKE = 0.25  # means closer than this many sds do not tell states apart
STILL = 0.1  # of the fastest state's speed
STRAIGHT, DIRECTED = 0.7, 0.15  # mean resultant lengths of the turning angles


def descriptive_names(fit: HMMFit, rows: pd.DataFrame, states: pd.DataFrame) -> list[str]:
    """Such as "slow, turning": from the first two streams that tell the states apart.

    `states` is the fit's `state_table`. The means are weighted by its probabilities, so they need
    no knowledge of a family. States that were scored keep the names that they were given.
    """
    count, known = fit.model.states, fit.model.scoring
    scored = [str(name) for name in known.names] if known else []
    weights = states[[f"p{j + 1}" for j in range(count)]].to_numpy()
    words = []
    for stream in sorted(fit.model.streams, key=lambda one: one.column not in MOTION):
        values = rows[stream.column]
        present = values.notna().to_numpy()
        share = weights[present] / np.maximum(weights[present].sum(axis=0), 1e-300)
        if isinstance(stream.family, Circular):
            mean = np.exp(1j * values[present].to_numpy(float)) @ share
            words.append(_turns(mean) if stream.column == "angle" else [])
        elif values.dtype.kind in "fiub":
            words.append(_sizes(stream.column, values[present].to_numpy(float), share))
        else:
            levels = pd.DataFrame(share).groupby(values[present].to_numpy()).sum().idxmax()
            words.append([f"mostly {level}" for level in levels])
    telling = [own for own in words if len(set(own)) > 1][:2]
    names = [", ".join(own[j] for own in telling) for j in range(count)]
    names = [*scored, *names[len(scored) :]]
    return [
        name if name and names.count(name) == 1 else f"{name or 'state'} {j + 1}"
        for j, name in enumerate(names)
    ]


def _sizes(column: str, values: np.ndarray, share: np.ndarray) -> list[str]:
    means = values @ share
    if np.ptp(means) <= ALIKE * values.std():
        return []
    place = (means - means.min()) / np.ptp(means)
    middle = (place > 0) & (place < 1) & (len(means) == 3) | (np.abs(place - 0.5) < 1 / 6)
    grade = np.where(middle, 1, 2 * (place > 0.5))
    if column not in MOTION:
        return [f"{['low', 'medium', 'high'][k]} {column}" for k in grade]
    still = means < STILL * means.max()
    if still.sum() == len(means) - 1:
        return ["still" if one else "moving" for one in still]
    return np.where(still, "still", np.array(["slow", "medium", "fast"])[grade]).tolist()


def _turns(mean: np.ndarray) -> list[str]:
    """From each state's mean of exp(i angle). Straight is nearly as straight as the straightest."""
    length, turn = np.abs(mean), np.abs(np.angle(mean))
    straight = (length > STRAIGHT) & (1 - length < 2 * (1 - length.max()))
    kinds = {
        "reversing": (length > DIRECTED) & (turn > 2 * np.pi / 3),
        "circling": (length > STRAIGHT) & (turn > np.pi / 6),
        "straight": straight,
    }
    return np.select(list(kinds.values()), list(kinds), "turning").tolist()
