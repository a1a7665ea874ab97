"""How many states? Information criteria, and a bootstrap test where chi-square does not apply."""

import numpy as np
import pandas as pd

from markovlab.comparison.calibration.base import against_null
from markovlab.comparison.calibration.choice import require_calibration
from markovlab.comparison.samples import BATCH_ROWS
from markovlab.core.errors import FitError, InputError, require_count
from markovlab.core.inputs import DataLike
from markovlab.core.optimiser import Optimum
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.thresholds import EXTRA_STATE_STARTS, RESAMPLE_TOLERANCE, SAME_OPTIMUM
from markovlab.hmm.fitting.starts import split_states
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.model import HMM
from markovlab.inference.selection import aic, bic


def select_states(
    model: HMM, data: DataLike, max_states: int = 3, *, draws: int = 199, rng: Seed = 0
) -> pd.DataFrame:
    """Fit an HMM with each number of states, and test each against one fewer.

    Individuals that differ also call for more states.

    Parameters
    ----------
    model
        Its own number of states does not matter.
    data
        One sample.
    max_states
        The most states to try.
    draws
        Of the parametric bootstrap from the smaller fit; 0 skips the tests.
    rng
        A seed or a generator.

    Returns
    -------
    pandas.DataFrame
        A row for each number, with `loglik`, `aic`, `bic`, and the `pvalue` of the row above.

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
    require_calibration("bootstrap", require_count("number of draws", draws, 0) or 1)
    models = [model.with_states(m) for m in range(1, require_count("most states", max_states) + 1)]
    observations, seed = model.bind(model.read(data)).observations, draw_seed(rng)
    everyone, rows = np.arange(observations.data.individuals), []
    smaller: tuple[HMMLikelihood, np.ndarray] | None = None
    for current in models:
        likelihood = HMMLikelihood(current, observations)
        row: dict[str, object] = {"states": current.states, "note": ""}
        rows.append(row)
        try:
            best = likelihood.fitter.search(everyone, stream(seed, "search")).as_optimum()
            if smaller:
                grown = _grow(*smaller, likelihood, everyone[None], best.theta[:0])
                best.improve(np.array([0]), grown)
            if smaller and draws:
                row |= _test(*smaller, likelihood, draws, draw_seed(stream(seed, current.states)))
        except FitError as error:
            row["note"], smaller = str(error), None
            continue
        loglik, size = float(best.value[0]), likelihood.layout.size
        row |= {
            "loglik": loglik,
            "parameters": size,
            "aic": aic(loglik, size),
            "bic": bic(loglik, size, int(likelihood.count(everyone))),
            "converged": bool(best.converged[0]),
        }
        smaller = likelihood, best.theta
    columns = ["loglik", "parameters", "aic", "bic", "converged", "statistic", "pvalue", "mc_error"]
    table = pd.DataFrame(rows, columns=["states", *columns, "failed", "note"]).set_index("states")
    return table.assign(statistic=2 * table["loglik"].diff())


def _grow(
    small: HMMLikelihood,
    theta: np.ndarray,
    large: HMMLikelihood,
    indices: np.ndarray,
    starts: np.ndarray,
) -> Optimum:
    """The larger model's best fit from `starts` and from splits of each member's smaller fit."""
    splits = split_states(small.layout, large.layout, theta)
    return _best(large, np.hstack([splits, np.tile(starts, (len(theta), 1, 1))]), indices)


def _best(likelihood: HMMLikelihood, points: np.ndarray, indices: np.ndarray) -> Optimum:
    """Each member's best maximum from its own starts (batch, count, d)."""
    count = points.shape[1]
    points, indices = np.concatenate(points), indices.repeat(count, axis=0)
    return likelihood.fitter.local(points, indices, tolerance=RESAMPLE_TOLERANCE).best_of(count)


def _test(
    small: HMMLikelihood, theta: np.ndarray, large: HMMLikelihood, draws: int, seed: int
) -> dict[str, float]:
    """A surplus state has many maxima, and a longer search finds higher ones. So the p-value sets
    the draws against the observed data as that same search fits them, not as the full one does."""
    rng, everyone = stream(seed, "starts"), np.arange(small.data.individuals)
    few = small.fitter.starts(everyone, small.fitter.resample_starts + 1, rng)
    few = np.vstack([small.layout.interior(theta), few])
    starts = large.fitter.starts(everyone, EXTRA_STATE_STARTS, rng)

    def statistics(fewer: HMMLikelihood, indices: np.ndarray) -> np.ndarray:
        null = _best(fewer, np.tile(few, (len(indices), 1, 1)), indices)
        larger = HMMLikelihood(large.spec, fewer.observations)
        more = _grow(fewer, null.theta, larger, indices, starts)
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
    found = against_null("bootstrap", "", statistics(small, everyone[None])[0], null)
    return {"pvalue": found.pvalue, "mc_error": found.mc_error, "failed": found.failed}
