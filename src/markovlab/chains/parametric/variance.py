"""Exact asymptotic variances: the sandwich J^-1 K J^-1 of any criterion (docs/formulas.md)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from markovlab.chains import laws
from markovlab.chains.parametric.criteria import Criterion
from markovlab.core.thresholds import IDENTIFIED_SHARE

COMPLEX_STEP = 1e-40


class Sandwich(NamedTuple):
    """Per observation: J, minus the expected Hessian, and K, the long-run variance of the score."""

    sensitivity: np.ndarray
    variability: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        bread = _inverse(self.sensitivity)
        return _symmetric(bread @ self.variability @ bread)


def derivative(
    function: Callable[[np.ndarray], np.ndarray], kernel: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """The derivative of a function of the kernel along slopes (..., d, contexts, symbols).

    A complex step is exact to rounding, also for the logarithm of a tiny probability. An
    impossible event gets the derivative 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        value = function(kernel[..., None, :, :] + 1j * COMPLEX_STEP * slopes)
    proper = np.isfinite(value) & (np.abs(value.imag) < 1e-10)
    return np.where(proper, value.imag, 0) / COMPLEX_STEP


def sandwich(
    criterion: Criterion, kernel: np.ndarray, slopes: np.ndarray, pairs: np.ndarray | None = None
) -> Sandwich:
    """J and K for kernels (..., contexts, symbols) and their slopes (..., d, contexts, symbols)."""
    width, contexts = criterion.width, kernel.shape[-2]
    scores = np.swapaxes(derivative(criterion.table, kernel, slopes)[..., :-contexts], -1, -2)
    # The score has mean zero at every theta. Differentiating that identity gives J from first
    # derivatives alone.
    shift = derivative(lambda moved: laws.window_law(moved, width), kernel, slopes)
    return Sandwich(
        _symmetric(shift @ scores), laws.long_run_variance(kernel, scores, width, pairs)
    )


def unidentified(criterion: Criterion, kernel: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The indices of the parameters in any direction along which the criterion is flat."""
    information = sandwich(criterion, kernel, slopes).sensitivity
    most = np.diag(sandwich(Criterion("ml", criterion.order), kernel, slopes).sensitivity)
    root = np.sqrt(np.where(most > 0, most, 1))
    values, vectors = np.linalg.eigh(information / np.outer(root, root))
    return np.flatnonzero(np.linalg.norm(vectors[:, values < IDENTIFIED_SHARE], axis=1) > 1e-3)


def _symmetric(matrix: np.ndarray) -> np.ndarray:
    return (matrix + np.swapaxes(matrix, -1, -2)) / 2


def adjustment(
    parts: Sequence[Sandwich], scores: np.ndarray, restriction: np.ndarray
) -> np.ndarray:
    """(batch,): the factor that makes a composite likelihood ratio asymptotically chi-square.

    The ratio behaves as x' A^-1 x, where x is the estimated departure from the hypothesis and A
    the variance that J alone claims for it. The factor swaps A for the sandwich variance V, and
    is 1 for ML. It takes each sample's J and K, the scores of all samples
    at the restricted fit (batch, D), and the Jacobian of the hypothesis (batch, r, D).
    """
    columns = np.split(restriction, len(parts), axis=-1)
    departure, claimed, true = 0.0, 0.0, 0.0
    for part, rows, score in zip(
        parts, columns, np.split(scores, len(parts), axis=-1), strict=True
    ):
        gain = rows @ _inverse(part.sensitivity)
        departure = departure + gain @ score[..., None]
        claimed = claimed + gain @ np.swapaxes(rows, -1, -2)
        true = true + gain @ part.variability @ np.swapaxes(gain, -1, -2)
    wanted, given = (
        (np.swapaxes(departure, -1, -2) @ _inverse(np.asarray(variance)) @ departure)[:, 0, 0]
        for variance in (true, claimed)
    )
    return wanted / np.where(given > 0, given, np.inf)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """A pseudo-inverse that does not mistake a small unit for a missing direction."""
    diagonal = np.einsum("...ii->...i", matrix)
    root = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scale = root[..., None] * root[..., None, :]
    return (
        np.linalg.pinv(np.nan_to_num(matrix / scale), rcond=IDENTIFIED_SHARE / 100, hermitian=True)
        / scale
    )
