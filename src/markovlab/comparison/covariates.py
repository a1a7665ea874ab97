"""Does a covariate have an effect? A comparison of one sample's slopes with zero."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from markovlab.comparison.compare import compare
from markovlab.comparison.restriction import Parameters
from markovlab.comparison.result import Comparison
from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.expressions import Source
from markovlab.core.formulas import parse
from markovlab.core.inputs import DataLike, as_data
from markovlab.core.random import Seed
from markovlab.hmm.families.base import Family
from markovlab.hmm.families.multivariate import CORRELATIONS
from markovlab.hmm.families.zero_mass import ZERO_MASS
from markovlab.hmm.model import HMM
from markovlab.inference.result import Model


def covariate_test(
    model: Model,
    data: DataLike,
    term: str = "effects",
    *,
    calibration: str = "auto",
    draws: int = 999,
    rng: Seed = 0,
) -> Comparison:
    """Test that a covariate has no effect.

    A test is about what it names. So each covariate is given an effect on every other parameter
    too. A model with `random=None` is tested as it is written.

    Parameters
    ----------
    model
        An HMM with a formula on its transitions, its emissions or both.
    data
        One sample. If its `block` column names several blocks, they are the units of replication.
    term
        A covariate, a term or one column of the formulas; by default all of them. A prefix
        confines the test, and leaves the other slopes free: "transitions:dose", "emissions:dose",
        "step:dose" for one stream, or "step.mean:dose" for one parameter.
    calibration, draws, rng
        As in `compare`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import markovlab as ml
    >>> model = ml.HMM(2, ml.Normal(sd=1.0), transitions="~ light")
    >>> law = ml.HMM(2, ml.Normal(sd=1.0)).at([[0.8, 0.2], [0.2, 0.8]], mean=[0, 4])
    >>> table = {"value": law.simulate(200, rng=0), "light": [0, 1] * 100}
    >>> test = ml.covariate_test(model, table, "light", calibration="chi2")
    >>> test.hypothesis, test.df
    ('no effect of light on the transitions', 2)
    """
    group = model.read(data)
    layout = model.bind(group).layout
    selections = layout.selections()
    if "effects" not in selections:
        raise InputError("The model has no formula, so there is no effect to test.")
    others = ~selections["effects"]
    terms = [name for name, mask in selections.items() if mask.any() and not mask[others].any()]
    if term not in terms:
        raise unknown("term", term, terms)
    tested = layout.table[layout.select(term)]

    def slopes(sample: Parameters) -> list[np.ndarray]:
        return [sample[name] for name in tested.index]

    hmm = cast(HMM, model)
    wider, followed = _all_following(hmm, as_data(data, hmm.columns))
    rows = group if wider is model else wider.read(data)
    found = compare(wider, rows, equal=slopes, calibration=calibration, draws=draws, rng=rng)
    if followed:
        text = f"Every other parameter was allowed to follow {listing(followed)} too."
        found = found.noting("followed", text)
    text = f"no effect of {listing(tested['term'].unique())}"
    if followed or layout.table["term"].isin(tested["term"]).sum() > len(tested):
        emitted = [f"{x.parameter} of {x.stream}" for x in tested.itertuples() if x.stream]
        text += f" on the {listing(dict.fromkeys(emitted or ['transitions']))}"
    return replace(found, hypothesis=text)


def _all_following(model: HMM, data: Data) -> tuple[HMM, list[str]]:
    """The model with each covariate in every formula; and the terms that it added.

    Otherwise a dose or a light that only slows the animals would be blamed on their switching.
    """
    if model.random is None:
        return model, []
    missing = {name: np.asarray(pd.isna(data.columns[name])) for name in model.columns}
    observed = ~np.all([missing[one.column] for one in model.streams], axis=0)
    # One that is known only where its own stream is cannot govern the others.
    known = [name for name in model.covariates if not missing[name][observed].any()]
    sources = {source for source in model.sources if source.column in known}
    # A column of trials is read like a covariate, but no formula makes it one.
    formulas = [text for one in model.streams for text in one.family.formulas.values()]
    formulas += filter(None, [model.transitions])
    added: dict[str, None] = {}

    def widened(formula: str | None) -> str | None:
        for other in formulas:
            lacking = sources.difference(parse(formula or "~ 1").sources)
            for text, factor in parse(other).factors.items():
                if factor.sources and factor.sources <= lacking:
                    added[text] = None
                    term = f"`{text}`" if Source(text) in lacking else f"{{{text}}}"
                    formula = f"{formula} + {term}" if formula else f"~ {term}"
        return formula

    def follower(family: Family) -> Family:
        free = family.settable().keys() - family.fixed.keys() - {ZERO_MASS.name, CORRELATIONS}
        wider = {name: widened(family.formulas.get(name)) for name in map(family.setting, free)}
        arguments: dict[str, Any] = family.arguments() | wider
        return type(family)(**arguments)

    families = model.family
    wider = model.replaced(
        family=follower(families)
        if isinstance(families, Family)
        else {name: follower(x) for name, x in families.items()},
        transitions=widened(model.transitions) if model.allowed.sum() > model.states else None,
    )
    return (wider, list(added)) if added else (model, [])
