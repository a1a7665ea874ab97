"""How many states? Information criteria, and a test, since chi-square does not apply."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd

from markovlab.comparison.calibration.base import Calibrated, against_null
from markovlab.comparison.calibration.choice import require_calibration
from markovlab.comparison.extra_state import Fitted, best_from, fit_states, grow
from markovlab.comparison.samples import BATCH_ROWS
from markovlab.core.errors import FitError, InputError, require_count
from markovlab.core.inputs import DataLike
from markovlab.core.layout import Layout
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.thresholds import EXTRA_STATE_STARTS, POPULATION, SAME_OPTIMUM
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.model import HMM
from markovlab.inference.mixed.population import Random
from markovlab.inference.replicates import Replicates
from markovlab.inference.selection import aic, bic

COLUMNS = (
    *("loglik", "parameters", "aic", "bic", "converged", "mixed"),
    *("statistic", "gain", "pvalue", "mc_error", "failed", "method", "note"),
)
SIGNS_AT_ONCE = 2**20


def select_states(
    model: HMM, data: DataLike, max_states: int = 3, *, draws: int = 199, rng: Seed = 0
) -> pd.DataFrame:
    """Fit an HMM with each number of states, and test each against one fewer.

    For three individuals or more, each fit is a mixed model, as in `HMM.fit`, so that no state is
    added only because they differ. The test then asks whether the individuals, or their blocks,
    agree that the extra state fits them better. For one or two series, or with `random=None`, it
    is a parametric bootstrap of the likelihood ratio.

    Parameters
    ----------
    model
        Its own number of states does not matter.
    data
        One sample.
    max_states
        The most states to try.
    draws
        The number of resamples; 0 skips the tests.
    rng
        A seed or a generator.

    Returns
    -------
    pandas.DataFrame
        A row for each number, with `loglik`, `aic`, `bic`, and whether the fit is `mixed`. Against
        the row above: the likelihood-ratio `statistic`, the `pvalue`, and its `method`. Sign flips
        test the `gain`, which is the rise in `loglik` less the number of added parameters.

    Examples
    --------
    >>> import markovlab as ml
    >>> model = ml.HMM(2, ml.Normal(sd=1.0))
    >>> series = model.at([[0.8, 0.2], [0.2, 0.8]], mean=[0, 4]).simulate(200, rng=0)
    >>> int(ml.select_states(model, series, 3, draws=0)["bic"].idxmin())
    2
    """
    if not isinstance(model, HMM):
        raise InputError("select_states takes an HMM; for a chain, use select_order.")
    if not isinstance(model.initial, str):
        raise InputError(
            "Fixed `initial` probabilities belong to one number of states: use 'free'."
        )
    require_calibration("bootstrap", require_count("number of draws", draws, 0) or 1)
    require_count("most states", max_states)
    sample, seed = model.read(data), draw_seed(rng)
    model = model.resolved(sample.individuals)
    given = model.bind(sample)
    likelihoods = [
        HMMLikelihood(model.with_states(m), given.observations) for m in range(1, max_states + 1)
    ]
    fewest = POPULATION if model.random == "auto" else 2
    population = model.random is not None and (given.observed > 0).sum() >= fewest
    rows: list[dict[str, object]] = []
    smaller: Fitted | None = None
    for likelihood in likelihoods:
        states = likelihood.layout.states
        random = _present(model.random, given.layout, likelihood.layout) if population else None
        row: dict[str, object] = {"method": ""}
        try:
            fitted = fit_states(likelihood, random, smaller, seed)
            notes = [note for note in fitted.search.notes if note not in fitted.pooled.notes]
            if smaller and draws:
                own = draw_seed(stream(seed, states))
                if population:
                    test = _sign_flips(smaller, fitted, draws, own)
                    row["gain"] = test.null_reference
                else:
                    test = _bootstrap(smaller, likelihood, draws, own)
                row |= {
                    key: getattr(test, key) for key in ("pvalue", "mc_error", "failed", "method")
                }
                notes += test.cautions
        except FitError as error:
            row["note"], smaller = str(error), None
        else:
            row |= _criteria(fitted) | {"note": " ".join(notes)}
            smaller = fitted
        rows.append(row)
    table = pd.DataFrame(rows, pd.RangeIndex(1, max_states + 1, name="states"), list(COLUMNS))
    return table.assign(statistic=2 * table["loglik"].diff())


def _present(random: Random, given: Layout, layout: Layout) -> Random:
    """Those of the names in `random` that this number of states has."""
    if random is None or random == "auto":
        return random
    known = {*layout.selections(), *layout.names}
    names = [random] if isinstance(random, str) else random
    for name in set(names) - known:
        given.select(name)  # refuses one that the user's own model lacks too
    return [name for name in names if name in known] or None


def _criteria(fitted: Fitted) -> dict[str, object]:
    loglik, size = fitted.search.loglik, fitted.likelihood.layout.size
    return {
        "loglik": loglik,
        "parameters": size,
        "aic": aic(loglik, size),
        "bic": bic(loglik, size, int(fitted.inner.observed.sum())),
        "converged": fitted.search.converged,
        "mixed": fitted.likelihood is not fitted.inner,
    }


def _sign_flips(smaller: Fitted, larger: Fitted, draws: int, seed: int) -> Calibrated:
    """Does the larger fit predict a new unit better? Each unit's gain in log-likelihood says so.

    The units were fitted too, which flatters the larger model by about one for each parameter that
    it adds (Akaike), so they share that out as a penalty. This is Vuong's test, with sign flips in
    place of its normal limit. Where the extra state is of no use, it is conservative.
    """
    units = Replicates.of(larger.inner, np.arange(larger.inner.data.individuals))
    before, after = (
        fit.likelihood.evaluate(np.tile(fit.search.theta, (len(units), 1)), units.indices)[0]
        for fit in (smaller, larger)
    )
    added = max(
        larger.likelihood.layout.size - smaller.likelihood.layout.size,
        larger.inner.layout.size - smaller.inner.layout.size,  # a pooled fit can follow a mixed one
    )
    gains, count = after - before - added * units.shares(), len(units)

    def flip(members: range) -> np.ndarray:
        return stream(seed, members.start).choice([1.0, -1.0], (len(members), count)) @ gains

    if exact := 2**count <= draws + 1:
        null = np.array(list(product([1.0, -1.0], repeat=count))) @ gains
    else:
        null = np.concatenate(map_batches(flip, draws, SIGNS_AT_ONCE // count + 1, "sign flips"))
    method = f"{'all ' * exact}{len(null):,} sign flips of the gains of {count} {units.kind}"
    found = against_null("individuals", method, gains.sum(), null, exact)
    if (least := Fraction(1, 2**count)) <= 0.05:
        return found
    return found.noting(
        "few_individuals", f"With {count} {units.kind}, no p-value below {least} is possible."
    )


def _bootstrap(smaller: Fitted, large: HMMLikelihood, draws: int, seed: int) -> Calibrated:
    """A surplus state has many maxima, and a longer search finds higher ones. So the p-value sets
    the draws against the observed data as that same search fits them, not as the full one does."""
    small, theta = smaller.inner, smaller.pooled.theta[None]
    rng, everyone = stream(seed, "starts"), np.arange(small.data.individuals)
    few = small.fitter.starts(everyone, small.fitter.resample_starts + 1, rng)
    few = np.vstack([small.layout.interior(theta), few])
    starts = large.fitter.starts(everyone, EXTRA_STATE_STARTS, rng)

    def statistics(fewer: HMMLikelihood, indices: np.ndarray) -> np.ndarray:
        null = best_from(fewer.fitter, np.tile(few, (len(indices), 1, 1)), indices)
        larger = HMMLikelihood(large.spec, fewer.observations)
        more = grow(fewer, null.theta, larger, indices, starts)
        with np.errstate(invalid="ignore"):
            twice = 2 * (more.value - null.value)
        # One split is the smaller fit itself, so only rounding can make this negative.
        return np.where(np.isfinite(twice) & (twice > -SAME_OPTIMUM), twice.clip(0), np.nan)

    def draw(members: range) -> np.ndarray:
        copies, rng = np.tile(everyone, len(members)), stream(seed, members.start)
        drawn = small.with_data(small.simulate(theta.repeat(len(copies), axis=0), copies, rng))
        return statistics(drawn, np.arange(len(copies)).reshape(len(members), -1))

    size = BATCH_ROWS // 4 // small.data.rows + 1
    null = np.concatenate(map_batches(draw, draws, size, f"{large.layout.states} states"))
    method = f"a parametric bootstrap of {draws:,} draws"
    return against_null("bootstrap", method, statistics(small, everyone[None])[0], null)
