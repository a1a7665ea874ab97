"""What the workflow needs besides its steps: the config, rule helpers and the launcher."""

from pathlib import Path

_shipped = Path(__file__).parent / "files"

# The folder of the Snakefile: inside the package when installed, else the checkout.
ROOT = _shipped if _shipped.is_dir() else Path(__file__).parents[3]
