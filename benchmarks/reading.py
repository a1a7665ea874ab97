"""Reading and preparing ten million positions, beside `pandas.read_csv` alone."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 10_000_000
ANIMALS = 200


def write_tracks(path: Path) -> None:
    """Simulated random walks at 25 frames a second, with one position in a hundred lost."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    frames = ROWS // ANIMALS
    lost = rng.random(ROWS) < 0.01
    x, y = rng.normal(size=(2, ANIMALS, frames)).cumsum(axis=2).round(3).reshape(2, -1)
    names = pa.array([f"animal{i}" for i in range(ANIMALS)])
    columns = {
        "id": names.take(np.repeat(np.arange(ANIMALS), frames)),
        "time": np.tile(np.arange(frames) / 25, ANIMALS),
        "x": pa.array(x, mask=lost),
        "y": pa.array(y, mask=lost),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(side: str, path: str) -> dict:
    """Processor seconds and peak memory of one side, which has this process to itself."""
    import pandas as pd

    from markovlab import read_positions, to_steps

    start = time.process_time()
    table = pd.read_csv(path) if side == "peer" else to_steps(read_positions(path)).table
    seconds = time.process_time() - start
    if len(table) != ROWS:
        raise RuntimeError(f"{side} gave {len(table)} rows of {ROWS}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"seconds": seconds, "gb": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)}


def run() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "tracks.csv")
        _, *runs = (
            json.loads(subprocess.check_output([sys.executable, __file__, job, path]))
            for job in ("write", "peer", "ours", "peer", "ours")
        )
    peer, ours = (min(runs[side::2], key=lambda run: run["seconds"]) for side in (0, 1))
    return [
        {
            "workload": "Read 10 million positions and make steps and angles",
            "peer": "pandas.read_csv alone",
            "ours_s": ours["seconds"],
            "peer_s": peer["seconds"],
            "target": 0.5,
            "note": f"best of two; peak memory {ours['gb']:.2f} GB (target: under 2 GB)",
        }
    ]


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(json.dumps(run(), indent=1))
    elif sys.argv[1] == "write":
        print(json.dumps(write_tracks(Path(sys.argv[2]))))
    else:
        print(json.dumps(measure(*sys.argv[1:])))
