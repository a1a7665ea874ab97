"""Simulated animals that differ, the real larvae, and an integral that does not use Laplace."""

from functools import cache

import numpy as np
import pandas as pd
from reference import two_states
from scipy import optimize, stats
from scipy.special import expit, logit, logsumexp

import markovlab as ml

STEPS = ml.HMM(2, ml.Gamma())
STREAMS = {"step": ml.Gamma(), "angle": ml.VonMises(shared="mean")}
LINES = (
    "BL_22_control",
    "BL_rprhid_control",
    "BL_rprhid",
    "BLsens_rprhid_control",
    "BLsens_rprhid",
)


def moves(rng, leave=(0.15, 0.1), spread=0.3):
    """One animal's transition matrix."""
    return two_states(*expit(rng.normal(logit(leave), spread)))


def walkers(count, n=150, seed=0, *, leave=(0.15, 0.1), speed=1.0, spread=0.25):
    """Gamma steps. Each animal has its own transitions, and one factor on all its steps."""
    rng, series = np.random.default_rng(seed), []
    for own in speed * rng.lognormal(0, spread, count):
        law = STEPS.at(moves(rng, leave), mean=[own, 5 * own], sd=[0.6 * own, 1.5 * own])
        series.append(law.simulate(n, rng))
    return series


def table(series, first=0, **columns):
    """A tidy table, with ids from `first` and a value of each further column for each series."""
    each = {"id": first + np.arange(len(series)), **columns}
    lengths = [len(y) for y in series]
    labels = {name: np.repeat(list(values), lengths) for name, values in each.items()}
    return pd.DataFrame({"value": np.concatenate(series), **labels})


def codes(result):
    return [note.code for note in result.notes]


@cache
def steps_of(shared, line, interval):
    files = sorted((shared / "larvae").glob(f"{line}_-_*.csv"))
    return ml.to_steps(ml.read_positions(files, dayfirst=True), interval).table


def larvae(shared, line):
    """The first 179 steps and angles, at every second tick, of the larvae with over 150 angles."""
    tracks = [x[["step", "angle"]].iloc[1:180] for _, x in steps_of(shared, line, 2).groupby("id")]
    return [x.reset_index(drop=True) for x in tracks if x["angle"].notna().sum() > 150]


class Sampler:
    """Each individual's marginal likelihood by importance sampling, for any theta near a fit's.

    The draws come from a mixture of the prior, which bounds the weights, and of Student's t around
    the mode. They stay fixed, so the estimate is smooth in theta. Effects must be independent.
    """

    def __init__(self, fit, draws, widen=1.0, least=1e-3):
        likelihood, rng = fit.likelihood, np.random.default_rng(0)
        self.random, self.beta = likelihood.layout.random, fit.theta[likelihood.layout.typical]
        self.sd = np.linalg.norm(likelihood.layout.loadings(fit.theta[None])[0], axis=1)[
            self.random
        ]
        wide, mean = np.maximum(widen * self.sd, least), self.beta[self.random]
        prior, effects, ratios = stats.multivariate_normal(mean, np.diag(wide**2)), [], []
        for i, mode in zip(
            fit.individuals, likelihood.own(fit.theta, fit.individuals), strict=True
        ):
            information = likelihood.conditional.information(mode[None], np.array([[i]]))[0]
            values, axes = np.linalg.eigh(information[np.ix_(self.random, self.random)])
            shape = np.linalg.inv(axes * values.clip(0) @ axes.T + np.diag(wide**-2.0))
            near = stats.multivariate_t(mode[self.random], shape, df=6)
            parts = prior.rvs(draws // 4, rng), near.rvs(draws - draws // 4, rng)
            drawn = np.vstack([part.reshape(-1, len(mean)) for part in parts])
            density = np.logaddexp(
                np.log(0.25) + prior.logpdf(drawn), np.log(0.75) + near.logpdf(drawn)
            )
            theta = np.tile(self.beta, (draws, 1))
            theta[:, self.random] = drawn
            loglik = likelihood.conditional.evaluate(theta, np.full((draws, 1), i))[0]
            effects.append(drawn)
            ratios.append(np.nan_to_num(loglik, nan=-np.inf) - density - np.log(draws))
        self.effects, self.ratios = np.array(effects), np.array(ratios)

    def _joint(self, mean, sd):
        z = (self.effects - mean) / sd
        return self.ratios - (z**2).sum(axis=2) / 2 - np.log(np.sqrt(2 * np.pi) * sd).sum()

    def logliks(self):
        """(individuals,) at the fit."""
        return logsumexp(self._joint(self.beta[self.random], self.sd.clip(1e-3)), axis=1)

    def maximum(self, least=0.03):
        """The typical values and spreads that maximise the estimate, from the fit's."""

        def loss(x):
            mean, sd = np.split(x, 2)
            joint, z = self._joint(mean, sd), (self.effects - mean) / sd
            each = logsumexp(joint, axis=1, keepdims=True)
            weights = np.exp(joint - each)
            slopes = [np.tensordot(weights, score) / sd for score in (z, z**2 - 1)]
            return -each.sum(), -np.concatenate(slopes)

        start, count = np.r_[self.beta[self.random], self.sd.clip(3 * least)], len(self.sd)
        bounds = [(None, None)] * count + [(least, None)] * count  # below it the draws are too few
        return np.split(optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-6).x, 2)
