"""The program `markovlab`: the command line, in a process that is set up for it."""

import gc
import io
import os
import sys

# Objects made between two searches for garbage. At Python's 700, searching the libraries again and
# again takes a fifth of the time to import them.
COLLECT_AFTER = 100_000


def main() -> int:
    gc.set_threshold(COLLECT_AFTER)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write to a file or a pipe in a code page, which lacks most letters.
            settled = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if settled else "utf-8", errors="backslashreplace")
    from markovlab import cli

    code = cli.main()
    gc.freeze()  # or Python searches everything once more as it ends
    return code


if __name__ == "__main__":
    sys.exit(main())
