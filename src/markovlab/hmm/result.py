"""A fitted HMM."""

from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from markovlab.core.errors import LimitError
from markovlab.core.inputs import DataLike
from markovlab.core.interfaces import Likelihood
from markovlab.core.layout import Quantity
from markovlab.core.links import ANGLE, wrap
from markovlab.core.notes import Note
from markovlab.core.random import Seed, generator
from markovlab.hmm.decoding import Decoder
from markovlab.hmm.forecasting import Forecast, forecast
from markovlab.hmm.labelling import coinciding, ranking
from markovlab.hmm.law import HMMLaw
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.notes import (
    fewer_states_suffice,
    on_fewer_states,
    on_information,
    on_long_stays,
    on_misfit,
    on_search,
    on_states,
)
from markovlab.hmm.prediction import Table
from markovlab.hmm.spec import HMMSpec
from markovlab.inference.intervals import summarise
from markovlab.inference.mixed.layout import MixedLayout
from markovlab.inference.profile import link_units
from markovlab.inference.result import FitResult

MOST_PREDICTED = 10_000  # rows of covariates: each quantity in each has its own derivatives


class HMMFit(FitResult[Likelihood]):
    """The maximum-likelihood estimate of an HMM, with the data that it came from.

    Attributes
    ----------
    loglik, aic, bic, parameters, observations, missing
        The maximum, and the counts behind the criteria.
    transitions, initial, stationary, dwell_times, dwell_sizes, emissions, effects
        The estimates, as `HMMLaw` describes them. In a population they are the typical
        individual's, and `loglik` is marginal.
    coefficients
        Those of the formulas, with intervals. `predict` gives what follows from them.
    spread, by_individual
        How the individuals differ.
    estimate
        The `HMMLaw` itself, which can simulate, decode and evaluate other data.
    converged, starts, starts_agreeing
        How the search went.
    notes
        What a reader should know before trusting the fit. Printing shows them.

    Examples
    --------
    >>> import markovlab as ml
    >>> model = ml.HMM(2, ml.Normal(sd=1.0))
    >>> fit = model.fit(model.at([[0.9, 0.1], [0.3, 0.7]], mean=[0, 5]).simulate(500, rng=0))
    >>> fit.converged, fit.parameters, fit.notes
    (True, 4, ())
    >>> fit.transitions.round(1)
    array([[0.9, 0.1],
           [0.3, 0.7]])
    >>> list(fit.state_table())
    ['id', 'state', 'p1', 'p2']
    """

    kind = "hmm fit"
    stored = (
        *("loglik", "aic", "bic", "converged", "observations", "missing", "transitions"),
        *("stationary", "notes", "summary", "parameters", "emissions", "dwell_times", "effects"),
        *("starts", "starts_agreeing", "initial", "spread", "by_individual", "mixed"),
        *("coefficients", "dwell_sizes"),
    )

    def _affordable(self, name: str) -> bool:
        """Without a formula, the coefficients say nothing that the summary does not."""
        return name != "coefficients" or bool(self.model.sources)

    @property
    def _inner(self) -> HMMLikelihood:
        return cast(HMMLikelihood, self.likelihood.conditional)

    @property
    def _typical(self) -> np.ndarray:
        return self.theta[: self._inner.layout.size]

    @cached_property
    def _own(self) -> np.ndarray:
        return self.likelihood.own(self.theta, self.individuals)

    @property
    def model(self) -> HMMSpec:
        return self._inner.spec

    @property
    def mixed(self) -> bool:
        """Whether the individuals have parameters of their own, or are pooled."""
        return self.likelihood is not self._inner

    @cached_property
    def estimate(self) -> HMMLaw:
        layout, known, theta = self._inner.layout, self._inner.observations, self._typical
        values = tuple(layout.emissions.values(theta[None]))
        return HMMLaw(self.model, values, layout.estimate(theta), known.design, known.covariates)

    @property
    def spread(self) -> pd.Series:
        """The sd between individuals of each parameter, on the scale of its link.

        That is the log-odds for a transition, and the log for a positive parameter. So 0.2 for a
        mean step says that animals differ by about 20%. It is 0 for what does not vary.

        Examples
        --------
        >>> import markovlab as ml
        >>> animals = [[level - 1, level + 1] * 50 for level in (0, 3, 6, 9)]
        >>> ml.HMM(1, ml.Normal(sd=1.0)).fit(animals).spread.round(1).to_dict()
        {'mean[1]': 3.4}
        """
        layout, outer = self._inner.layout, self.likelihood.layout
        sd = np.zeros(layout.size)
        if isinstance(outer, MixedLayout):
            sd = np.linalg.norm(outer.loadings(self.theta[None])[0], axis=1)
            sd *= link_units(layout, self._typical)
        return pd.Series(sd, layout.table.index.rename("parameter"), name="sd")[
            layout.select("all")
        ]

    @property
    def by_individual(self) -> pd.DataFrame:
        """Each individual's own estimates: its posterior mode, which leans towards the typical."""
        own = self._inner.layout.quantities(self._own)
        columns = {name: wrap(x.values) if x.link is ANGLE else x.values for name, x in own.items()}
        ids = self.data.ids or range(self.data.individuals)
        return pd.DataFrame(columns, pd.Index(ids, name="id", tupleize_cols=False))

    def decoder(self, data: DataLike | None = None) -> Decoder:
        """The fitted data, each individual's at its own estimates; or others, at the typical."""
        if data is not None and not self.model.read_to_decode(data).holds_same(self.data):
            return self.estimate.given(data)
        if self.mixed:
            return self._inner.decoder(self._own, self.individuals)
        return self.estimate.given(self.data if data is None else data)

    @property
    def missing(self) -> int:
        """The missing values, over all streams."""
        recorded, data = self._inner.observations.recorded, self._inner.data
        return int(sum(data.totals(~present)[self.individuals].sum() for present in recorded))

    @property
    def starts(self) -> int:
        return self.search.starts

    @property
    def starts_agreeing(self) -> int:
        """How many starts ended within 0.001 of this log-likelihood."""
        return self.search.agreeing

    @property
    def transitions(self) -> np.ndarray:
        return self.estimate.transitions

    @property
    def initial(self) -> np.ndarray:
        return self.estimate.initial

    @property
    def stationary(self) -> np.ndarray:
        return self.estimate.stationary

    @property
    def dwell_times(self) -> np.ndarray:
        return self.estimate.dwell_times

    @property
    def dwell_sizes(self) -> np.ndarray | None:
        return self.estimate.dwell_sizes

    @property
    def emissions(self) -> pd.DataFrame:
        return self.estimate.emissions

    @property
    def effects(self) -> dict[str, np.ndarray]:
        return self.estimate.effects

    @cached_property
    def information(self) -> pd.DataFrame:
        """The observed information of the working parameters (see docs/formulas.md)."""
        matrix = self.likelihood.information(self.theta[None], self.individuals[None])[0]
        names = list(self.likelihood.layout.names)
        return pd.DataFrame(matrix, names, names)

    @cached_property
    def spare_state(self) -> bool:
        """Whether the model with one state less has a lower BIC.

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.HMM(2, ml.Poisson()).fit([0, 1, 0, 2, 1, 2, 19, 22, 18, 21] * 10).spare_state
        False
        """
        return self.model.states > 1 and fewer_states_suffice(self.model, self.data, self.bic)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        states, decoder = list[Note](), self.decoder()
        if self.model.states > 1:
            states += on_states(decoder, coinciding(self._inner.layout.emissions, self._typical))
            if not states and self.spare_state:
                states.append(on_fewer_states(self.model))
        errors = on_information(self.likelihood, self.theta, self.individuals)
        return (
            *on_search(self.search),
            *states,
            *on_misfit(decoder),
            *on_long_stays(self.estimate.chain),
            *errors,
        )

    def summary(self, level: float = 0.95, method: str = "auto") -> pd.DataFrame:
        """Estimates, standard errors and intervals, also of stationary shares and dwell times.

        Parameters
        ----------
        level
            The confidence level.
        method : {"auto", "wald", "profile", "individuals"}
            "individuals" is a jackknife over the individuals, or over their blocks if the data
            name several. "auto" takes it where there are two or more, and the same over stretches
            of one long series. Otherwise it takes "wald". Near a boundary it takes "profile".

        Returns
        -------
        pandas.DataFrame
            A row for each quantity: `estimate`, `se`, `lower`, `upper`, and the method as `note`.

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.HMM(1, ml.Normal(sd=1.0)).fit([1, 2, 4, 5]).summary().round(2).head(1)
        ... # doctest: +NORMALIZE_WHITESPACE
                   estimate   se  lower  upper  note
        parameter
        mean[1]         3.0  0.5   2.02   3.98  wald
        """
        return summarise(self.likelihood, self.theta, self.individuals, level, method)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The intercepts and slopes on the scales of their links, with the columns of `summary`.

        A slope is per unit of its column, and an intercept holds where all the columns are zero.

        Examples
        --------
        >>> import markovlab as ml
        >>> table = {"value": [1.1, 2.9, 4.9, 7.1], "x": [0, 1, 2, 3]}
        >>> fit = ml.HMM(1, ml.Normal(mean="~ x", sd=1.0)).fit(table)
        >>> fit.coefficients["estimate"].round(2).to_dict()
        {'mean:Intercept[1]': 1.0, 'mean:x[1]': 2.0}
        """
        return self.coefficients_at(0.95)

    def coefficients_at(self, level: float) -> pd.DataFrame:
        """The `coefficients`, with intervals at another confidence level."""
        predictors = self._inner.layout.predictors

        def report(theta: np.ndarray) -> dict[str, Quantity]:
            parts = [one.quantities(theta, intercepts=True) for one in predictors]
            return {name: x for part in parts for name, x in part.items()}

        return summarise(self.likelihood, self.theta, self.individuals, level, report=report)

    def predict(self, covariates: Table, level: float = 0.95) -> pd.DataFrame:
        """Transitions, shares of time, dwell times and emissions at given covariates.

        They are those of the typical individual, were the covariates to stay as they are in each
        row. The intervals are pointwise, and come from the same units as those of `summary`.

        Parameters
        ----------
        covariates
            A table, or a mapping from names to values. Terms of those that it lacks are held at
            their mean.
        level
            The confidence level.

        Returns
        -------
        pandas.DataFrame
            With the columns of `summary`, and indexed by its names and then by the covariates.

        Examples
        --------
        >>> import markovlab as ml
        >>> table = {"value": [1.1, 2.9, 4.9, 7.1], "x": [0, 1, 2, 3]}
        >>> fit = ml.HMM(1, ml.Normal(mean="~ x", sd=1.0)).fit(table)
        >>> fit.predict({"x": [1.5, 4]}).loc["mean[1]"].round(2)
        ... # doctest: +NORMALIZE_WHITESPACE
             estimate    se  lower  upper  note
        x
        1.5       4.0  0.50   3.02   4.98  wald
        4.0       9.0  1.22   6.60  11.40  wald
        """
        layout, grid = self._inner.layout, self.estimate.grid(covariates)
        if len(rows := range(len(grid.given))) > MOST_PREDICTED:
            raise LimitError(
                f"The limit is {MOST_PREDICTED:,} rows of covariates, not {len(rows):,}."
            )

        def on_grid(theta: np.ndarray) -> dict[str, Quantity]:
            return grid.quantities(layout.chain(theta), layout.emissions.values(theta))

        def report(theta: np.ndarray) -> dict[str, Quantity]:
            each = ((k, x, row) for k, x in on_grid(theta).items() if k in varying for row in rows)
            return {f"{k} {row}": x._replace(values=x.values[:, row]) for k, x, row in each}

        # What has no formula is as in the summary, which can afford a profile for it.
        found = on_grid(self._typical[None])
        varying = {name for name, x in found.items() if self.estimate.has_formula(x)}
        table = summarise(self.likelihood, self.theta, self.individuals, level, report=report)
        if len(varying) < len(found):
            table = pd.concat([table, self.summary(level)])
        names = [f"{name} {row}" if name in varying else name for name in found for row in rows]
        return table.loc[names].set_axis(grid.index(list(found)))

    def state_table(self) -> pd.DataFrame:
        """A row for each input row: `id`, the Viterbi `state` (from 1) and `p1`, `p2`, ..."""
        return self.decoder().state_table()

    def filter(self, data: DataLike | None = None) -> pd.DataFrame:
        """As `HMMLaw.filter`. By default of the fitted individuals, each at its own estimates."""
        return self.decoder(data).filtered()

    def forecast(
        self,
        data: DataLike | None = None,
        steps: int = 10,
        *,
        covariates: Table | None = None,
        level: float = 0.95,
        draws: int = 2000,
        rng: Seed = 0,
    ) -> Forecast:
        """As `HMMLaw.forecast`. By default of the fitted individuals, each at its own estimates."""
        return forecast(self.decoder(data), steps, covariates, level, draws, generator(rng))

    def time_budget(self) -> pd.DataFrame:
        """By individual and state: the `share` of time, the `bouts` and their mean `dwell`."""
        return self.decoder().time_budget()

    def residuals(self, rng: Seed = 0) -> pd.DataFrame:
        """Forecast pseudo-residuals of each stream: independent standard normals if all is well."""
        return self.decoder().residuals(generator(rng))

    def autocorrelation(self, rng: Seed = 0) -> pd.Series:
        """Of each stream's pseudo-residuals, from one row to the next: near zero if all is well."""
        return self.decoder().autocorrelation(generator(rng))

    def describe(self) -> list[str | pd.DataFrame]:
        count = len(self.individuals)
        headline = (
            f"{self.model.briefly(count)}, fitted to {self.observations:,} observations"
            + (f" of {count} individuals" if count > 1 else "")
            + (f" ({self.missing:,} values missing)" if self.missing else "")
            + f". Log-likelihood {self.loglik:.4f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}; "
            + f"{'converged' if self.converged else 'not converged'}, and "
            + f"{self.starts_agreeing} of {self.starts} starts agree."
        )
        if ranked := ranking(self._inner.layout.emissions):
            name = self.model.streams[ranked[0]].prefix + ranked[1]
            if self.emissions[name].is_monotonic_increasing:
                headline += f" States are in order of {name}."
        if self.mixed:
            headline += " Each individual has its own parameters. Those of the typical one are:"
        parts = [headline, *self.estimate.describe()[1:]]
        if self.mixed:
            parts += [
                "Spread between individuals, as logs and log-odds:",
                self.spread.to_frame().round(3),
            ]
        return [*parts, *self.notes]
