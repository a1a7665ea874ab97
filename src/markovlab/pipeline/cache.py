"""Results kept between runs of one job, so that a new animal costs only what depends on it."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.io.write import atomic
from markovlab.pipeline.code import fingerprint
from markovlab.pipeline.lifecycle import KEPT
from markovlab.pipeline.written import forget_kept

_RESULT = b'", "result": '


class Kept:
    """A result is found by all it depends on: the step's code and settings, a name, and data.

    `job` is the name of the job's log, by which the results are removed with their model.
    """

    def __init__(self, job: str, script: str, settings: object) -> None:
        self.folder = KEPT / job
        self.context = [fingerprint(Path(script)), pd.__version__, settings]
        self.used: set[Path] = set()

    def get(self, name: list, tables: Iterable[pd.DataFrame], compute: Callable[[], Any]) -> Any:
        digest = hashlib.sha256(json.dumps([self.context, name]).encode())
        for table in tables:
            digest.update(repr([len(table), *table.columns]).encode())
            digest.update(pd.util.hash_pandas_object(table).to_numpy().tobytes())
        path = self.folder / f"{digest.hexdigest()[:32]}.json"
        self.used.add(path)
        entry = path.read_bytes() if path.exists() else b""
        sound = entry == _sealed(path, entry.partition(_RESULT)[2][:-1])
        print("Kept:" if sound else "Computing:", *name)
        if not sound:
            text = json.dumps(compute(), default=lambda value: value.tolist())
            entry = _sealed(path, text.encode())
            with atomic(path) as temporary:
                temporary.write_bytes(entry)
        return json.loads(entry)["result"]

    def forget_the_rest(self) -> None:
        forget_kept(self.folder, but=self.used)


def _sealed(path: Path, result: bytes) -> bytes:
    """An entry, with a checksum that fails if it is cut short, altered or given another's name."""
    checksum = hashlib.sha256(path.name.encode() + result).hexdigest().encode()
    return b'{"sha256": "' + checksum + _RESULT + result + b"}"
