"""What the likelihoods of all chains share: they see the data only through counts of cells."""

import numpy as np
from scipy.sparse import csr_array

from markovlab.chains.counts import Sequences
from markovlab.core.errors import InputError
from markovlab.core.likelihood import Likelihood


class TalliedLikelihood(Likelihood):
    sequences: Sequences
    counts: csr_array  # (individuals, cells)
    width: int  # the symbols in a window

    def totals(self, units: np.ndarray) -> np.ndarray:
        """(batch, cells): the counts of each member."""
        present = units >= 0
        rows = np.append(0, np.cumsum(present.sum(axis=1)))
        shape = (len(units), self.counts.shape[0])
        chosen = csr_array((np.ones(rows[-1]), units[present], rows), shape)
        return (chosen @ self.counts).toarray()

    def require_windows(self, individuals: np.ndarray) -> None:
        if not self.observed[individuals].any():
            raise too_short(self.width)


def distinct_rows(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that differ from the one before, and for each row the index of its copy there."""
    changed = np.append(True, (theta[1:] != theta[:-1]).any(axis=1))
    return theta[changed], np.cumsum(changed) - 1


def too_short(width: int) -> InputError:
    return InputError(
        f"There is nothing to count: the model needs {width} consecutive symbols, and every "
        "sequence, or every stretch between missing symbols, is shorter."
    )
