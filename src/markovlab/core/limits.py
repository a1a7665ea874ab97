"""The most rows that an input may have."""

from markovlab.core.errors import LimitError

MAX_ROWS = 50_000_000


def check_rows(rows: int, what: object) -> None:
    if rows > MAX_ROWS:
        raise LimitError(f"{what} has more than the limit of {MAX_ROWS:,} rows.")
