"""One file with the results and all that is needed to make them again."""

from pathlib import Path
from typing import Any

from markovlab.pipeline.archive import code_hash, write_archive


def run(files: list[Path], archive: Path, config: dict[str, Any], source: dict[str, Any]) -> None:
    found = {file for path in files for file in [path, *path.rglob("[!.]*")] if file.is_file()}
    write_archive(archive, Path("results"), found, config, source | {"code": code_hash()})
