"""Theorem 1 of Mohammadpour, Nematollahi and Yaripour (2017), term by term.

Names and indices are the paper's. This code shares only the stationary law and the fundamental
matrix with `variance`, so each checks the other. The derivation is in docs/formulas.md.
"""

from dataclasses import dataclass

import numpy as np

from markovlab.chains import laws
from markovlab.chains.parametric.variance import Sandwich, derivative
from markovlab.core.errors import InputError


@dataclass(frozen=True)
class Theorem:
    """The d x d matrices of the theorem, for a second-order chain.

    `terms` holds the printed H, F, J, G, K, L, M and R, and the three that it omits: K0, a pair
    with the next pair; R0, a triple with its own last pair; N, a state with later pairs.
    """

    terms: dict[str, np.ndarray]

    def sandwich(self, k: int, corrected: bool) -> Sandwich:
        """J_k and K_k, as printed or with the three omitted terms."""
        t, w = self.terms, k - 2
        cross = t["G"] + t["K"] + t["L"] + w * (t["M"] + t["R"])
        if corrected:
            cross = cross + t["K0"] + t["N"] + w * t["R0"]
        return Sandwich(
            t["H"] + t["F"] + w * t["J"], t["H"] + t["F"] + w**2 * t["J"] + cross + cross.T
        )

    def variance(self, k: int, corrected: bool = True) -> np.ndarray:
        """The asymptotic variance of QL of order k."""
        return self.sandwich(k, corrected).variance


def theorem(kernel: np.ndarray, slopes: np.ndarray) -> Theorem:
    """The terms for a kernel (contexts, symbols) and its derivatives (d, contexts, symbols)."""
    if laws.order_of(kernel) != 2:
        raise InputError(f"The theorem is for order 2; this chain has {laws.order_of(kernel)}.")
    s, d = kernel.shape[1], len(slopes)

    def law_and_score(width: int) -> tuple[np.ndarray, np.ndarray]:
        score = derivative(lambda moved: np.log(laws.window_law(moved, width)), kernel, slopes)
        shape = (s,) * width
        return laws.window_law(kernel, width).reshape(shape), score.T.reshape(*shape, d)

    (single, u1), (pair, v2), (triple, v3) = (law_and_score(width) for width in (1, 2, 3))
    u2, u3 = v2 - u1[:, None], v3 - v2[:, :, None]  # the scores of p_{a,b} and of p_{a,b,c}

    # from_lag[j][a, b, c, d] sums P(the pair i steps on is cd | ab) - P(cd) over all i >= j.
    step, sums = laws.context_matrix(kernel), laws.fundamental_matrix(kernel)
    from_lag = [(np.linalg.matrix_power(step, j) @ sums).reshape((s,) * 4) for j in range(3)]
    kappa = np.einsum("abcd,di->abi", from_lag[0], u1)
    psi = np.einsum("abcd,cdi->abi", from_lag[1], u2)  # r^(0) is already one step on
    omega = from_lag[2]

    def expected(law: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        left, right = np.broadcast_arrays(left, right, law[..., None])[:2]
        return (law[..., None] * left).reshape(-1, d).T @ right.reshape(-1, d)

    # Broadcasting aligns the last indices: beside a triple abc, kappa is kappa_{b,c}.
    return Theorem(
        {
            "H": expected(single, u1, u1),
            "F": expected(pair, u2, u2),
            "J": expected(triple, u3, u3),
            "G": expected(pair, u1[:, None], kappa),  # p_a gamma_{a,b}, summed with u_b
            "K": expected(pair, u2, np.einsum("abcd,cdi->abi", omega, u2)),
            "L": expected(pair, u2, kappa),
            "M": expected(triple, u3, kappa),
            "R": expected(triple, u3, psi),
            "K0": expected(triple, u2[:, :, None], u2),
            "R0": expected(triple, u3, u2),
            "N": expected(pair, u1[:, None], psi),
        }
    )
