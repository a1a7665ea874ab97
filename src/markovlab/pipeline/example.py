"""The simulated tracks with which a new study starts."""

import numpy as np
import pandas as pd

from markovlab.core.random import stream
from markovlab.hmm.families import Gamma, VonMises
from markovlab.hmm.model import HMM

ANIMALS, SECONDS = 6, 300
# The groups differ in one thing: how soon an animal stops running.
STOPPING = {"control": 0.08, "mutant": 0.25}


def example_files() -> dict[str, bytes]:
    """A sample sheet and a file of positions for each animal, by their paths in the study."""
    files, sheet = {}, ["id,genotype"]
    for group, stopping in STOPPING.items():
        for number in range(1, ANIMALS + 1):
            name = f"{group}_{number}"
            track = _track(stopping, stream(0, "example", name))
            files[f"simulated_tracks/{name}.csv"] = track.to_csv(index=False).encode()
            sheet.append(f"{name},{group}")
    return {"simulated_samples.csv": "\n".join([*sheet, ""]).encode(), **files}


def _track(stopping: float, rng: np.random.Generator) -> pd.DataFrame:
    own = np.exp(rng.normal(0, [0.15, 0.15, 0.15]))  # animals differ, in switching and in speed
    start, stop = 0.3 * own[0], stopping * own[1]
    truth = HMM(2, {"step": Gamma(), "angle": VonMises()}).at(
        transitions=[[1 - start, start], [stop, 1 - stop]],
        step={"mean": own[2] * np.array([0.3, 1.0]), "sd": own[2] * np.array([0.2, 0.25])},
        angle={"mean": [0, 0], "concentration": [1.0, 20.0]},
    )
    moves = pd.DataFrame(truth.simulate(SECONDS, rng=rng))
    path = np.cumsum(moves["step"].to_numpy() * np.exp(1j * np.cumsum(moves["angle"].to_numpy())))
    return pd.DataFrame({"time_s": range(SECONDS), "x": path.real, "y": path.imag}).round(4)
