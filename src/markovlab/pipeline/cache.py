"""Results kept between runs of one job, so that a new animal costs only what depends on it."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.io.write import atomic
from markovlab.pipeline.code import fingerprint

FOLDER = Path("results/work/study/kept")


class Kept:
    """A result is found by all it depends on: the step's code and settings, a name, and data."""

    def __init__(self, job: str, script: str, settings: object) -> None:
        self.folder = FOLDER / job
        self.context = [fingerprint(Path(script)), pd.__version__, settings]
        self.used: set[Path] = set()

    def get(self, name: list, tables: Iterable[pd.DataFrame], compute: Callable[[], Any]) -> Any:
        digest = hashlib.sha256(json.dumps([self.context, name]).encode())
        for table in tables:
            digest.update(repr([len(table), *table.columns]).encode())
            digest.update(pd.util.hash_pandas_object(table).to_numpy().tobytes())
        path = self.folder / f"{digest.hexdigest()[:32]}.json"
        self.used.add(path)
        print("Kept:" if path.exists() else "Computing:", *name)
        if not path.exists():
            text = json.dumps(compute(), default=lambda value: value.tolist())
            with atomic(path) as temporary:
                temporary.write_text(text)
        return json.loads(path.read_text())

    def forget_the_rest(self) -> None:
        for path in set(self.folder.glob("*")) - self.used:
            path.unlink()
