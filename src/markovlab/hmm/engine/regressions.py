"""Log-densities whose linked parameters, a and b, are linear in columns that change by row.

A regression is a row of a table. Its inputs in `x` are the weight of each row (0 if missing), its
responses, and the columns of a and then of b. Its coefficients in `eta` are those of a and then of
b, each with its intercept first. A kernel gives the log-density and its derivatives by a and b.
Categories take one regression for each level but the first, which are then normalised together.
Jointly normal responses take one whose coefficients are a quadratic form in its inputs.
A t law has three parameters, so its df are a regression of their own, just before the others'.
"""

from typing import Any

import numpy as np

from markovlab.core.kernels import inlined, subroutine
from markovlab.hmm.engine.functions import (
    LOG_2PI,
    capped_exp,
    exp,
    half_turn,
    log,
    log1p,
    log_bessel,
    log_gamma,
    log_rising,
    rising_from,
)
from markovlab.hmm.engine.lanes import larger, second

KERNELS = (
    "normal", "bernoulli", "poisson", "gamma", "vonmises", "level", "last level", "joint",
    "df", "student", "weibull", "wrappedcauchy", "negativebinomial",
)  # fmt: skip
(
    NORMAL, BERNOULLI, POISSON, GAMMA, VON_MISES, LEVEL, LAST_LEVEL, JOINT,
    DF, STUDENT, WEIBULL, WRAPPED_CAUCHY, NEGATIVE_BINOMIAL,
) = range(len(KERNELS))  # fmt: skip
NORMAL_DF = 1e6  # past this a t law is normal
POISSON_SIZE = 1e7  # past this a negative binomial is Poisson
# The table's columns. The terms count the intercept; a kernel with no b has none.
KERNEL, A_TERMS, B_TERMS, COEFFICIENTS, INPUTS, COLUMNS = range(6)
ONE = np.uint64(1)  # an unsigned index needs no check for counting from the end


@inlined
def _of_b(kernel: int, b: Any) -> Any:
    """What depends on b alone, and so is the same in every row where b has no formula."""
    if kernel == VON_MISES:
        concentration = capped_exp(b)
        level, shortfall = log_bessel(concentration)
        return concentration, level, shortfall
    return capped_exp(0.0 - b), b, b


@inlined
def _normal(y: Any, mean: Any, of_b: Any) -> Any:
    precision, log_sd, _ = of_b
    z = (y - mean) * precision
    return -0.5 * z * z - log_sd - 0.5 * LOG_2PI, z * precision, z * z - 1.0


@inlined
def _bernoulli(y: Any, odds: Any) -> Any:
    size = larger(odds, 0.0 - odds)
    lesser = exp(0.0 - size)
    # The numerator is 1 for positive log-odds, and otherwise `lesser`.
    probability = larger(lesser, (odds - size) * 1e300 + 1.0) / (1.0 + lesser)
    return y * odds - 0.5 * (odds + size) - log(1.0 + lesser), y - probability, odds


@inlined
def _poisson(y: Any, log_rate: Any) -> Any:
    rate = capped_exp(log_rate)
    return y * log_rate - rate, y - rate, rate


@inlined
def _gamma(y: Any, log_y: Any, log_mean: Any, of_b: Any) -> Any:
    precision, log_sd, _ = of_b
    ratio = capped_exp(log_mean) * precision
    shape, scaled = ratio * ratio, y * ratio * precision
    log_scaled = log_y + log_mean - 2.0 * log_sd
    level, digamma = log_gamma(shape)
    by_shape, by_rate = shape * (log_scaled - digamma), shape - scaled
    value = shape * log_scaled - scaled - level
    return value, 2.0 * by_shape + by_rate, -2.0 * (by_shape + by_rate)


@inlined
def _von_mises(y: Any, mean: Any, of_b: Any) -> Any:
    concentration, level, shortfall = of_b
    sine, cosine = half_turn(y - mean)
    pull = 2.0 * concentration * sine
    return (
        0.0 - pull * sine - level - LOG_2PI,
        pull * cosine,
        concentration * shortfall - pull * sine,
    )


@inlined
def _linear(eta: Any, first: int, terms: int, j: int, x: Any, t: int, column: int) -> Any:
    total = eta[first, j]
    for k in range(1, terms):
        total += eta[first + k, j] * x[t, column + k - 1]
    return total


@inlined
def _linked(table: Any, r: int, eta: Any, j: int, x: Any, t: int) -> Any:
    """The a and b of regression r, in state j and row t."""
    first, column, terms = table[r, COEFFICIENTS], table[r, COLUMNS], table[r, A_TERMS]
    return (
        _linear(eta, first, terms, j, x, t, column),
        _linear(eta, first + terms, table[r, B_TERMS], j, x, t, column + terms - 1),
    )


@inlined
def _store(r: int, j: int, t: int, weight: Any, found: Any, density: Any, scores: Any) -> None:
    density[t, j] += weight * found[0]
    scores[r, 0, j, t], scores[r, 1, j, t] = weight * found[1], weight * found[2]


@inlined
def _at_most(linked: Any, most: float) -> Any:
    """exp(linked), held at `most`; and the derivative of that by `linked`."""
    room = larger(0.0, np.log(most) - linked)
    value = most * exp(0.0 - room)
    return value, value * (0.0 - larger(-1.0, room * -1e300))


# The next four are no exponential families, so they come here with or without a formula. What
# depends on the parameters alone is computed in the first row, and again only if it can change.


@inlined
def _add_student(table: Any, r: int, j: int, steps: int, x: Any, eta: Any, into: Any) -> None:
    inputs, df_terms = table[r, INPUTS], table[r - 1, A_TERMS]
    changing = df_terms + table[r, B_TERMS] > 2
    df = slope = level = by_level = inverse = second(0.0, 0.0)
    for t in range(steps):
        mean, log_scale = _linked(table, r, eta, j, x, t)
        if t == 0 or changing:
            first, column = table[r - 1, COEFFICIENTS], table[r - 1, COLUMNS]
            df, slope = _at_most(_linear(eta, first, df_terms, j, x, t, column), NORMAL_DF)
            level, by_level = log_rising(rising_from(0.5 * df), 0.5)
            level -= 0.5 * log(np.pi * df) + log_scale
            inverse, slope = capped_exp(-2.0 * log_scale) / df, 0.5 * slope / df
        gap = x[t, inputs + 1] - mean
        ratio = gap * inverse
        fall, pull = log1p(gap * ratio), (df + 1.0) * ratio / (1.0 + gap * ratio)
        by_scale = pull * gap - 1.0
        _store(r, j, t, x[t, inputs], (level - 0.5 * (df + 1.0) * fall, pull, by_scale), *into)
        into[1][r - 1, 0, j, t] = x[t, inputs] * slope * (df * (by_level - fall) + by_scale)


@inlined
def _add_weibull(table: Any, r: int, j: int, steps: int, x: Any, eta: Any, into: Any) -> None:
    """The response is log y."""
    inputs, shape = table[r, INPUTS], second(0.0, 0.0)
    for t in range(steps):
        log_scale, log_shape = _linked(table, r, eta, j, x, t)
        if t == 0 or table[r, B_TERMS] > 1:
            shape = capped_exp(log_shape)
        power = shape * (x[t, inputs + 1] - log_scale)
        excess = capped_exp(power) - 1.0
        found = log_shape + power - excess - 1.0, shape * excess, 1.0 - power * excess
        _store(r, j, t, x[t, inputs], found, *into)


@inlined
def _add_cauchy(table: Any, r: int, j: int, steps: int, x: Any, eta: Any, into: Any) -> None:
    """The responses are the sine and cosine of y / 2."""
    inputs = table[r, INPUTS]
    across = along = rho = rest = level = by_level = second(0.0, 0.0)
    for t in range(steps):
        mean, odds = _linked(table, r, eta, j, x, t)
        if t == 0 or table[r, A_TERMS] > 1:
            across, along = half_turn(mean)
        if t == 0 or table[r, B_TERMS] > 1:
            odds = capped_exp(odds)
            rest = 1.0 / (1.0 + odds)  # 1 - rho, with all its digits
            rho = odds * rest
            level, by_level = log(rest * (1.0 + rho)) - LOG_2PI, -2.0 * rho * rho / (1.0 + rho)
        sine = x[t, inputs + 1] * along - x[t, inputs + 2] * across
        cosine = x[t, inputs + 2] * along + x[t, inputs + 1] * across
        distance = rest * rest + 4.0 * rho * sine * sine
        pull = 4.0 * rho / distance
        by_odds = by_level + pull * rest * (0.5 * rest - sine * sine)
        _store(r, j, t, x[t, inputs], (level - log(distance), pull * sine * cosine, by_odds), *into)


@inlined
def _add_counts(table: Any, r: int, j: int, steps: int, x: Any, eta: Any, into: Any) -> None:
    """Negative binomial."""
    inputs = table[r, INPUTS]
    size = slope = mean = share = fall = log_rate = second(0.0, 0.0)
    of_size = size, size, size, size, size
    for t in range(steps):
        log_mean, log_size = _linked(table, r, eta, j, x, t)
        if t == 0 or table[r, B_TERMS] > 1:
            size, slope = _at_most(log_size, POISSON_SIZE)
            of_size = rising_from(size)
        if t == 0 or table[r, A_TERMS] + table[r, B_TERMS] > 2:
            mean = capped_exp(log_mean)
            share, fall = 1.0 / (size + mean), log1p(mean / size)
            log_rate = log_mean + log(share)
        y = x[t, inputs + 1]
        (ways, by_ways), excess = log_rising(of_size, y), (y - mean) * share
        found = ways - size * fall + y * log_rate, size * excess, slope * (by_ways - fall - excess)
        _store(r, j, t, x[t, inputs], found, *into)


@inlined
def _normalise(table: Any, last: int, steps: int, x: Any, density: Any, scores: Any) -> None:
    """The softmax of the levels that end with the `last`, whose `scores` hold their log-odds."""
    first = last
    while first > 0 and table[first - 1, KERNEL] == LEVEL:
        first -= 1
    for j in range(density.shape[1]):
        for t in range(steps):
            top, weight = second(0.0, 0.0), x[t, table[last, INPUTS]]
            for r in range(first, last + 1):
                top = larger(scores[r, 0, j, t], top)
            total = exp(0.0 - top)
            for r in range(first, last + 1):
                scores[r, 0, j, t] = share = exp(scores[r, 0, j, t] - top)
                total += share
            density[t, j] -= weight * (top + log(total))
            total = weight / total
            for r in range(first, last + 1):
                scores[r, 0, j, t] = x[t, table[r, INPUTS] + 1] - scores[r, 0, j, t] * total


@inlined
def _add_form(table: Any, r: int, steps: int, x: Any, eta: Any, density: Any) -> None:
    """The coefficients are those of x[a] x[b], for each input a and each b up to a."""
    inputs, stop = np.uint64(table[r, INPUTS]), np.uint64(table[r, COLUMNS])
    for t in range(steps):
        for j in range(density.shape[1]):
            k, total = np.uint64(table[r, COEFFICIENTS]), density[t, j]
            for a in range(inputs, stop):
                factor = second(0.0, 0.0)
                for b in range(inputs, a + ONE):
                    factor += eta[k, j] * x[t, b]
                    k += ONE
                total += factor * x[t, a]
            density[t, j] = total


@inlined
def _add_products(table: Any, r: int, steps: int, x: Any, smoothed: Any, by_eta: Any) -> None:
    """The gradient of `_add_form`."""
    inputs, stop = np.uint64(table[r, INPUTS]), np.uint64(table[r, COLUMNS])
    for t in range(steps):
        for j in range(smoothed.shape[1]):
            k = np.uint64(table[r, COEFFICIENTS])
            for a in range(inputs, stop):
                factor = smoothed[t + 1, j] * x[t, a]
                for b in range(inputs, a + ONE):
                    by_eta[k, j] += factor * x[t, b]
                    k += ONE


@subroutine
def add_densities(table: Any, steps: int, x: Any, eta: Any, density: Any, scores: Any) -> None:
    """Add to `density` (rows, states), and fill `scores` (regressions, 2, states, rows)."""
    for r in range(len(table)):
        kernel, a_terms, b_terms = table[r, KERNEL], table[r, A_TERMS], table[r, B_TERMS]
        first, inputs, column = table[r, COEFFICIENTS], table[r, INPUTS], table[r, COLUMNS]
        if kernel == JOINT:
            _add_form(table, r, steps, x, eta, density)
            continue
        for j in range(density.shape[1] if kernel > DF else 0):
            if kernel == STUDENT:
                _add_student(table, r, j, steps, x, eta, (density, scores))
            elif kernel == WEIBULL:
                _add_weibull(table, r, j, steps, x, eta, (density, scores))
            elif kernel == WRAPPED_CAUCHY:
                _add_cauchy(table, r, j, steps, x, eta, (density, scores))
            else:
                _add_counts(table, r, j, steps, x, eta, (density, scores))
        for j in range(density.shape[1] if kernel < DF else 0):
            of_b = _of_b(kernel, eta[first + a_terms * (b_terms > 0), j])
            for t in range(steps):
                a, y = _linear(eta, first, a_terms, j, x, t, column), x[t, inputs + 1]
                if b_terms > 1:
                    b = _linear(eta, first + a_terms, b_terms, j, x, t, column + a_terms - 1)
                    of_b = _of_b(kernel, b)
                if kernel == NORMAL:
                    value, by_a, by_b = _normal(y, a, of_b)
                elif kernel == BERNOULLI:
                    value, by_a, by_b = _bernoulli(y, a)
                elif kernel == POISSON:
                    value, by_a, by_b = _poisson(y, a)
                elif kernel == GAMMA:
                    value, by_a, by_b = _gamma(y, x[t, inputs + 2], a, of_b)
                elif kernel == VON_MISES:
                    value, by_a, by_b = _von_mises(y, a, of_b)
                else:
                    value, by_a, by_b = y * a, a, a
                density[t, j] += x[t, inputs] * value
                scores[r, 0, j, t] = x[t, inputs] * by_a
                if b_terms:
                    scores[r, 1, j, t] = x[t, inputs] * by_b
        if kernel == LAST_LEVEL:
            _normalise(table, r, steps, x, density, scores)


@subroutine
def add_gradient(table: Any, steps: int, x: Any, smoothed: Any, scores: Any, by_eta: Any) -> None:
    """Add the scores, under the probabilities `smoothed[t + 1]` of row t, to `by_eta`."""
    for r in range(len(table)):
        first, column = table[r, COEFFICIENTS], table[r, COLUMNS]
        if table[r, KERNEL] == JOINT:
            _add_products(table, r, steps, x, smoothed, by_eta)
            continue
        for part in range(2):
            terms = table[r, A_TERMS + part]
            for j in range(smoothed.shape[1] if terms else 0):
                total = second(0.0, 0.0)
                for t in range(steps):
                    score = smoothed[t + 1, j] * scores[r, part, j, t]
                    total += score
                    for k in range(1, terms):
                        by_eta[first + k, j] += score * x[t, column + k - 1]
                by_eta[first, j] += total
            first, column = first + terms, column + terms - 1
