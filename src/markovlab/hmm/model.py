"""The hidden Markov model that users build."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from markovlab.core.data import Data
from markovlab.core.errors import InputError, LimitError, require_count, unknown
from markovlab.core.formulas import ModelMatrix
from markovlab.core.inputs import DataLike
from markovlab.core.interfaces import Search
from markovlab.core.random import Seed, generator
from markovlab.hmm.emissions.table import by_name
from markovlab.hmm.law import HMMLaw, Table, covariates_of
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.result import HMMFit
from markovlab.hmm.spec import HMMSpec
from markovlab.hmm.transitions.constant import HiddenChain
from markovlab.hmm.transitions.formula import with_effects

MOST_STARTS = 100_000


class HMM(HMMSpec):
    """A hidden Markov model whose first state follows the stationary law.

    Parameters
    ----------
    states : int
        The number of hidden states.
    family : Family or mapping
        The law of an observation given the state. For several streams, which are independent
        given the state, a mapping from column names to families.
    transitions : str, optional
        A formula such as "~ dist_water" for the log-odds of each move against staying. The
        covariates of a row govern the move into that row.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(2, {"step": ml.Gamma(), "angle": ml.VonMises(mean=0.0)}, transitions="~ light")
    HMM(2, {'step': Gamma(), 'angle': VonMises(mean=0.0)}, transitions='~ light')
    """

    def fit(
        self,
        data: DataLike,
        *,
        start: HMMLaw | HMMFit | None = None,
        starts: int | None = None,
        rng: Seed = 0,
    ) -> HMMFit:
        """Maximise the likelihood of one series, or of several that share their parameters.

        By default, rounds of starts are drawn from the data until they agree.

        Parameters
        ----------
        data
            An array or a table, a list or mapping of them, or a table with an `id` column.
            NaN is missing.
        start
            A law from `at`, or a fit, as the only start.
        starts
            A number of starts, in place of the rounds.
        rng
            A seed or a generator, for the starts.

        Returns
        -------
        HMMFit

        Raises
        ------
        FitError
            If every maximum is degenerate, with a state shrunk onto a few values.

        Examples
        --------
        >>> import markovlab as ml
        >>> counts = [0, 1, 0, 2, 1, 2, 19, 22, 18, 21] * 10
        >>> ml.HMM(2, ml.Poisson()).fit(counts).emissions["rate"].round(1).tolist()
        [1.0, 20.0]
        """
        likelihood = self.bind(self.read(data))
        everyone, layout = np.arange(likelihood.data.individuals), likelihood.layout
        if starts is not None and require_count("number of starts", starts) > MOST_STARTS:
            raise LimitError(f"The limit is {MOST_STARTS:,} starts, not {starts:,}.")
        if start is None:
            found = likelihood.fitter.search(everyone, generator(rng), starts)
        elif starts is not None:
            raise InputError("Give `start` or `starts`, not both.")
        else:
            theta = layout.pack(getattr(start, "estimate", start))
            found = likelihood.fitter.from_start(theta, everyone)
        found = replace(found, theta=layout.align(found.theta[None])[0])
        return self.result(likelihood, found, everyone)

    def at(
        self,
        transitions: ArrayLike = ((1.0,),),
        *,
        effects: Mapping[str, ArrayLike] | None = None,
        covariates: Table | None = None,
        **values: ArrayLike | Mapping[str, ArrayLike],
    ) -> HMMLaw:
        """The model at given values, to simulate from, evaluate or start a fit from.

        Parameters
        ----------
        transitions
            The transition matrix; with a formula, at the mean of the covariates.
        effects
            For each term of the formula, the matrix of its slopes on the log-odds.
        covariates
            A table of those that the formula reads.
        **values
            Each free parameter, as one value or one for each state: `mean=[0, 2]`. With several
            streams, a mapping for each: `step={"mean": [1, 5], "sd": 1}`.

        Returns
        -------
        HMMLaw

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.HMM(2, ml.Poisson()).at([[0.9, 0.1], [0.3, 0.7]], rate=[1, 20]).stationary
        array([0.75, 0.25])
        """
        chain = HiddenChain.at(self.states, transitions)
        flat: dict[str, ArrayLike] = {}
        for name, value in values.items():
            prefix = f"{name}." * (len(self.streams) > 1)
            if isinstance(value, Mapping):
                flat |= {prefix + key: x for key, x in value.items()}
            else:
                flat[name] = value
        streams, checked = zip(*(s.at(self.states, flat) for s in self.streams), strict=True)
        for name in flat.keys() - (known := by_name(streams, checked)):
            raise unknown("parameter", name, known)
        if self.transitions is None:
            if effects or covariates is not None:
                raise InputError("The model has no transition formula, so it takes no effects.")
            return HMMLaw(self, streams, checked, chain)
        if covariates is None:
            raise InputError("A model with a transition formula needs a table of `covariates`.")
        table = covariates_of(self, covariates)
        design = ModelMatrix.learn(self.transitions, table)
        chain = with_effects(chain, design, effects or {})
        return HMMLaw(self, streams, checked, chain, design, table)

    def bind(self, data: Data) -> HMMLikelihood:
        return HMMLikelihood.of(self, data)

    def result(self, likelihood: HMMLikelihood, search: Search, individuals: np.ndarray) -> HMMFit:
        theta = likelihood.layout.wrapped(search.theta)
        return HMMFit(likelihood, replace(search, theta=theta), individuals)
