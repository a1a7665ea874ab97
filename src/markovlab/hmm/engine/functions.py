"""Elementary and special functions on lanes, as series. numba's own do not vectorise."""

from collections.abc import Callable
from math import factorial
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from markovlab.core.kernels import inlined, subroutine
from markovlab.hmm.engine.lanes import add_to_exponent, exponent_onto, fraction_onto, larger, second

LOG_2, ROOT_2, LOG_2PI = float(np.log(2.0)), float(np.sqrt(2.0)), float(np.log(2 * np.pi))
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
# (exp(r) - 1) / r on |r| <= log(2) / 2, to rounding error, lowest power first.
EXP_SERIES = tuple(
    Chebyshev.interpolate(lambda r: np.expm1(r) / r, 9, [-LOG_2 / 2, LOG_2 / 2])
    .convert(kind=Polynomial)
    .coef.tolist()
)
# These are in powers of a square, highest first.
ARCTANH_SERIES = tuple(1 / (2 * k + 1) for k in range(8, -1, -1))
SINE_SERIES = tuple((-1) ** k / factorial(2 * k + 1) for k in range(9, -1, -1))
COSINE_SERIES = tuple((-1) ** k / factorial(2 * k) for k in range(9, -1, -1))
STIRLING_SERIES = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
DIGAMMA_SERIES = (-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
BESSEL_KNEE = 6.0  # the x that is mapped to 0, chosen for the shortest series


def _on_half_line(function: Callable[[np.ndarray], np.ndarray]) -> tuple[float, ...]:
    """A polynomial in u = (x - knee) / (x + knee), highest power first, to about 1e-12."""
    series = Chebyshev.interpolate(lambda u: function(BESSEL_KNEE * (1 + u) / (1 - u)), 29)
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


I0_SERIES = _on_half_line(lambda x: special.i0e(x) * np.sqrt(x + BESSEL_KNEE))
I0_LESS_I1_SERIES = _on_half_line(
    lambda x: (special.i0e(x) - special.i1e(x)) * (x + BESSEL_KNEE) ** 1.5
)


@inlined
def exp(x: Any) -> Any:
    """For x up to 700, with exp(-300) as the least: x = k log 2 + r, and the series for r."""
    x = larger(-300.0, x)
    rounded = x * (1 / LOG_2) + ROUNDER
    r = x - (rounded - ROUNDER) * LOG_2
    c, square = EXP_SERIES, r * r
    # Grouped in pairs, so that the processor works on several products at once.
    low = (c[0] + c[1] * r) + square * (c[2] + c[3] * r)
    high = (c[4] + c[5] * r) + square * ((c[6] + c[7] * r) + square * (c[8] + c[9] * r))
    return add_to_exponent(1.0 + r * (low + square * square * high), rounded)


@inlined
def capped_exp(x: Any) -> Any:
    """For any x, with exp(300) as the most."""
    return exp(0.0 - larger(-300.0, 0.0 - x))


@inlined
def _horner(series: Any, x: Any) -> Any:
    total = second(0.0, series[0])
    for k in range(1, len(series)):
        total = total * x + series[k]
    return total


@inlined
def log(x: Any) -> Any:
    """x = m 2**k with m near 1, and log m = 2 arctanh((m - 1) / (m + 1))."""
    scaled = x * ROOT_2
    twos, m = exponent_onto(scaled, 2.0**52) - (2.0**52 + 1023), fraction_onto(scaled, 1.0)
    s = (m - ROOT_2) / (m + ROOT_2)
    return twos * LOG_2 + (s + s) * _horner(ARCTANH_SERIES, s * s)


@inlined
def log1p(x: Any) -> Any:
    """As `log`, but 1 + x only gives the power of two, so that a small x keeps its digits."""
    biased = exponent_onto((1.0 + x) * ROOT_2, 2.0**52)
    power = add_to_exponent(0.0, biased)
    s = (x + (1.0 - power)) / (x + (1.0 + power))
    return (biased - (2.0**52 + 1023)) * LOG_2 + (s + s) * _horner(ARCTANH_SERIES, s * s)


@inlined
def half_turn(angle: Any) -> Any:
    """The sine and cosine of half the angle, once that is brought between -pi and pi."""
    half = 0.5 * angle - np.pi * ((angle * (0.5 / np.pi) + ROUNDER) - ROUNDER)
    square = half * half
    return half * _horner(SINE_SERIES, square), _horner(COSINE_SERIES, square)


@inlined
def stirling(x: Any) -> Any:
    """log Gamma(x) less the leading terms of Stirling's series at x + 8; and its derivative."""
    z, u = x + 8.0, x * (x + 7.0)
    low, high = u * (u + 6.0), (u + 10.0) * (u + 12.0)
    product = low * high  # x (x + 1) ... (x + 7)
    slope = (x + x + 7.0) * ((u + u + 6.0) * high + (u + u + 22.0) * low)
    both = 1.0 / (z * product)
    inverse = both * product
    square = inverse * inverse
    return (
        inverse * _horner(STIRLING_SERIES, square) - log(product),
        -0.5 * inverse - square * _horner(DIGAMMA_SERIES, square) - slope * (both * z),
    )


@inlined
def log_gamma(x: Any) -> Any:
    """log Gamma(x) and its derivative."""
    z, (rest, slope) = x + 8.0, stirling(x)
    log_z = log(z)
    return (z - 0.5) * log_z - z + 0.5 * LOG_2PI + rest, log_z + slope


@inlined
def rising_from(x: Any) -> Any:
    """What `log_rising` needs of x alone."""
    rest, slope = stirling(x)
    return x, 1.0 / (x + 8.0), log(x + 8.0) - 1.0, rest, slope


@inlined
def log_rising(of_x: Any, y: Any) -> Any:
    """log Gamma(x + y) - log Gamma(x) and its derivative by x. No digits cancel at a large x."""
    x, inverse, factor, first_rest, first_slope = of_x
    growth, (rest, slope) = log1p(y * inverse), stirling(x + y)
    value = (x + y + 7.5) * growth + y * factor + (rest - first_rest)
    return value, growth + (slope - first_slope)


@inlined
def log_bessel(x: Any) -> Any:
    """log I0(x) - x, and minus its derivative, which is 1 - I1(x) / I0(x)."""
    inverse = 1.0 / (x + BESSEL_KNEE)
    u = (x - BESSEL_KNEE) * inverse
    scaled, gap = second(0.0, 0.0), second(0.0, 0.0)
    for k in range(len(I0_SERIES)):  # side by side, so that neither waits for its last product
        scaled, gap = scaled * u + I0_SERIES[k], gap * u + I0_LESS_I1_SERIES[k]
    return 0.5 * log(scaled * scaled * inverse), gap * inverse / scaled


@subroutine
def transitions_into(effects: Any, x: Any, t: int, first: int, matrix: Any) -> None:
    """The matrix into row t: a softmax of log-odds linear in the columns of x from `first`."""
    states, _, columns = effects.shape
    for i in range(states):
        top = second(0.0, 0.0)
        for j in range(states):
            odds = second(0.0, 0.0)
            for c in range(columns):
                odds += effects[i, j, c] * x[t, first + c]
            matrix[i, j] = odds
            top = larger(odds, top)
        total = second(0.0, 0.0)
        for j in range(states):
            matrix[i, j] = exp(larger(matrix[i, j] - top, -100.0))
            total += matrix[i, j]
        total = 1.0 / total
        for j in range(states):
            matrix[i, j] *= total
