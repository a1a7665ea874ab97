"""The files with which a new study starts: simulated tracks, or those of real larvae."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from markovlab.core.random import stream
from markovlab.hmm.families import Gamma, VonMises
from markovlab.hmm.model import HMM
from markovlab.pipeline import ROOT
from markovlab.pipeline.steps.larvae import download
from markovlab.pipeline.studies import downloaded_tracks, larva_source

TEMPLATE = ROOT / "config" / "study.yaml"
ANIMALS, SECONDS = 6, 300
# The groups differ in one thing: how soon an animal stops running.
STOPPING = {"control": 0.08, "mutant": 0.25}
# What the template says of the simulated animals, and what it says instead of the larvae.
FOR_LARVAE = {
    "a SIMULATED example": "the larvae of CREDIT.txt",
    "Do the mutants move differently?": "Do the larvae of the two dishes differ?",
    "  simulated: true # EDIT: remove this line once the data are real\n": "",
    "simulated_tracks": "tracks",
    "simulated_samples": "samples",
    "mutant_3": "dish01/3",
    "by: genotype": "by: dish",
}
CREDIT = """\
These tracks of Drosophila larvae are by Thoener and Schleyer (2021), doi:10.12751/g-node.5e1ifd.
They were copied unchanged from the Python package {requirement}.

Their licence is reported to be CC BY-NC-SA 4.0: credit the authors, make no commercial use, and
share what you derive on the same terms. They are no part of markovlab, nor under its licence.
"""


def example_files() -> dict[str, bytes]:
    """The config, a sample sheet and a file of positions for each animal, by their paths."""
    files, sheet = {}, ["id,genotype"]
    for group, stopping in STOPPING.items():
        for number in range(1, ANIMALS + 1):
            name = f"{group}_{number}"
            track = _track(stopping, stream(0, "example", name))
            files[f"simulated_tracks/{name}.csv"] = track.to_csv(index=False).encode()
            sheet.append(f"{name},{group}")
    files["simulated_samples.csv"] = "\n".join([*sheet, ""]).encode()
    return {"config.yaml": TEMPLATE.read_bytes(), **files}


def larva_files(wheel: Path | None) -> dict[str, bytes]:
    """The same for the real larvae, with their credit. With no `wheel`, it is downloaded."""
    source = larva_source()
    ids = [f"{path.parent.name}/{path.stem}" for path in map(Path, downloaded_tracks())]
    with TemporaryDirectory() as scratch:
        if wheel is None:
            wheel = Path(scratch, source["file"])
            download.fetch(source, wheel, f"copy it here, and add --wheel {wheel.name}")
        else:
            download.verify(source, wheel, f"Give --wheel an intact copy of {source['file']}.")
        tracks = download.unzipped(source, wheel, ids)
    config = TEMPLATE.read_text(encoding="utf-8")
    for simulated, real in FOR_LARVAE.items():
        config = config.replace(simulated, real)
    return {
        "config.yaml": config.encode(),
        "samples.csv": download.sample_sheet(ids).encode(),
        "CREDIT.txt": CREDIT.format(**source).encode(),
        **{f"tracks/{id}.csv": track for id, track in zip(ids, tracks, strict=True)},
    }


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
