"""How many states? Information criteria, and a bootstrap test where chi-square does not apply."""

from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.calibration import BATCH_ROWS, check_settings, summarise
from markovlab.comparison.statistic import RESAMPLE_TOLERANCE
from markovlab.core.errors import FitError, InputError, require_count
from markovlab.core.likelihood import SAME_OPTIMUM
from markovlab.core.optimiser import Optimum
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.selection import aic, bic
from markovlab.hmm.fitting.starts import split_states
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.model import HMM

STARTS = 8  # from the data, besides those that split a state of the smaller fit


def select_states(
    model: HMM, data: Any, max_states: int = 3, *, draws: int = 199, rng: Seed = 0
) -> pd.DataFrame:
    """The model's fit with 1 to `max_states` states: a row for each number.

    `pvalue` tests the row above against this one, by a parametric bootstrap from the row above;
    `draws=0` skips that. Individuals that differ also call for more states.
    """
    if not isinstance(model, HMM):
        raise InputError("select_states takes an HMM; for a chain, use select_order.")
    check_settings("bootstrap", require_count("number of draws", draws, 0) or 1)
    models = [model.with_states(m) for m in range(1, require_count("most states", max_states) + 1)]
    observations, seed = model.bind(model.read(data)).observations, draw_seed(rng)
    everyone, rows = np.arange(observations.data.individuals), []
    smaller: tuple[HMMLikelihood, np.ndarray] | None = None
    for current in models:
        likelihood = HMMLikelihood(current, observations)
        row: dict[str, Any] = {"states": current.states, "note": ""}
        rows.append(row)
        try:
            found = likelihood.search(everyone, stream(seed, "search"))
            best = Optimum(found.theta[None], np.array([found.loglik]), np.array([found.converged]))
            if smaller:
                best.improve(
                    np.array([0]), _grow(*smaller, likelihood, everyone[None], found.theta[:0])
                )
                if draws:
                    row |= _test(
                        *smaller,
                        likelihood,
                        everyone,
                        draws,
                        draw_seed(stream(seed, current.states)),
                    )
        except FitError as error:
            row["note"], smaller = str(error), None
            continue
        loglik, size = float(best.value[0]), likelihood.size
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
    units: np.ndarray,
    starts: np.ndarray,
) -> Optimum:
    """The larger model's best fit from `starts` and from splits of each member's smaller fit."""
    starts = np.broadcast_to(
        starts.reshape(-1, large.size), (len(theta), starts.size // large.size, large.size)
    )
    points = np.concatenate([split_states(small, large, theta), starts], axis=1)
    count = points.shape[1]
    ends = large.climb(
        points.reshape(-1, large.size), np.repeat(units, count, 0), tolerance=RESAMPLE_TOLERANCE
    )
    return ends.best_of(count)


def _test(
    small: HMMLikelihood,
    theta: np.ndarray,
    large: HMMLikelihood,
    everyone: np.ndarray,
    draws: int,
    seed: int,
) -> dict[str, Any]:
    """A surplus state has many maxima, and a longer search finds higher ones. So the p-value sets
    the draws against the observed data as that same search fits them, not as the full one does."""
    rng = stream(seed, "starts")
    few = np.vstack([small.inside(theta), small.starts(everyone, small.resample_searches + 1, rng)])
    starts = large.starts(everyone, STARTS, rng)

    def statistics(fewer: HMMLikelihood, units: np.ndarray) -> np.ndarray:
        points, repeated = np.tile(few, (len(units), 1)), np.repeat(units, len(few), axis=0)
        null = fewer.climb(points, repeated, tolerance=RESAMPLE_TOLERANCE).best_of(len(few))
        more = _grow(
            fewer, null.theta, HMMLikelihood(large.model, fewer.observations), units, starts
        )
        with np.errstate(invalid="ignore"):
            twice = 2 * (more.value - null.value)
        # One split is the smaller fit itself, so only rounding can make this negative.
        return np.where(
            np.isfinite(twice) & (twice > -SAME_OPTIMUM), np.maximum(twice, 0.0), np.nan
        )

    def draw(members: range) -> np.ndarray:
        individuals = np.tile(everyone, len(members))
        data = small.simulate(
            np.repeat(theta, len(individuals), 0), individuals, stream(seed, members.start)
        )
        return statistics(small.rebind(data), np.arange(len(individuals)).reshape(len(members), -1))

    size = BATCH_ROWS // 4 // small.data.rows + 1
    null = np.concatenate(map_batches(draw, draws, size, f"{large.states} states"))
    found = summarise("bootstrap", "", float(statistics(small, everyone[None])[0]), null)
    return {"pvalue": found.pvalue, "mc_error": found.mc_error, "failed": found.failed}
