"""Fits to each of several samples, and the tables that come from them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.pseudovalues import Jackknife
from markovlab.comparison.samples import Samples
from markovlab.core.errors import InputError
from markovlab.core.layout import Quantity
from markovlab.core.random import Seed
from markovlab.hmm.families.base import Family
from markovlab.hmm.model import HMM
from markovlab.hmm.result import HMMFit
from markovlab.inference.intervals import summarise
from markovlab.inference.mixed.population import fit_population
from markovlab.inference.result import FitResult, Model
from markovlab.study.states import descriptive_names


def facts(result: object, names: Iterable[str], notes: Iterable[str]) -> dict[str, Any]:
    """A fit or a test as a row of a table: those of the attributes that it has, and a note."""
    known = {name: getattr(result, name) for name in names if hasattr(result, name)}
    return known | {"note": " ".join(notes)}


def fit_each(model: Model, samples: Mapping[str, pd.DataFrame], **search: Any) -> dict[str, dict]:
    """The `fits` by sample, and why the others `failed`. It is an error only if all do."""
    fits, failed = {}, {}
    for name, rows in samples.items():
        try:
            fits[name] = model.fit(rows, **search)
        except InputError as error:
            if len(samples) == 1:
                raise
            failed[name] = str(error)
    if not fits:
        raise InputError("No group could be fitted. {}: {}".format(*next(iter(failed.items()))))
    return {"fits": fits, "failed": failed}


def why_unusable(model: Any, rows: pd.DataFrame) -> dict[Any, str]:
    """For each animal of a group, why it cannot inform that group; empty if it can.

    Little data is no reason to drop one, which would bias the group. Having none is, and so are
    impossible values and a tracker stuck on one value.
    """
    hidden, animals = isinstance(model, HMM), rows.groupby("id")
    plain = _without_formulas(model) if hidden else model
    try:
        likelihood = plain.bind(plain.read(rows))
    except InputError as error:  # the fault is that of some of them
        if animals.ngroups == 1:
            return {rows["id"].iloc[0]: str(error)}
        return {id: why_unusable(model, own.reset_index(drop=True))[id] for id, own in animals}
    reasons = pd.Series("", animals.size().index)
    if hidden and not any(one.family.discrete for one in model.streams):
        stuck = (animals[[one.column for one in model.streams]].nunique() <= 1).all(axis=1)
        reasons[stuck] = "Its values are constant, as from a tracker that is stuck."
    seen = pd.Index(likelihood.data.ids)[likelihood.observed > 0]
    return reasons.where(reasons.index.isin(seen), "It has no usable observation.").to_dict()


def _without_formulas(model: HMM) -> HMM:
    """One animal cannot show the effect of a covariate that it has only one value of."""

    def plain(family: Family) -> Family:
        given = family.arguments()
        return type(family)(**{x: given[x] for x in given.keys() - {"shared", *family.formulas}})

    if isinstance(model.family, Family):
        return HMM(model.states, plain(model.family))
    return HMM(model.states, {name: plain(one) for name, one in model.family.items()})


def fit_like(
    model: Model, rows: pd.DataFrame, reference: FitResult | None, rng: np.random.Generator
) -> FitResult:
    """The fit to these rows, with its states numbered as a test against `reference` pairs them."""
    fit = model.fit(rows, rng=rng)
    if not (isinstance(fit, HMMFit) and reference):
        return fit
    inner, everyone = fit.likelihood.conditional, fit.individuals
    try:
        theirs = inner.layout.pack(reference.estimate)[None]
    except InputError:  # they have other levels, so no test pairs their states either
        return fit
    beta = fit.theta[None, : inner.layout.size]
    if (inner.layout.align(beta, theirs) == beta).all():
        return fit
    # A population's states cannot be renumbered afterwards.
    pooled = inner.fitter.search(everyone, rng)
    pooled = replace(pooled, theta=inner.layout.align(pooled.theta[None], theirs)[0])
    return model.result(
        *fit_population(inner, pooled, everyone, fit.model.random, rng, theirs), everyone
    )


def common_fit(model: Model, groups: Mapping[str, pd.DataFrame], rng: Seed) -> dict[str, Any]:
    """One fit to all the groups, of a model that pools them.

    It gives each animal's `shares` of time. For an HMM, it also gives the states' `names` and
    each row's state, as `path`.
    """
    rows = pd.concat(groups.values(), ignore_index=True).drop(columns="block", errors="ignore")
    codes, animals = pd.MultiIndex.from_frame(rows[["group", "id"]]).factorize()
    fit = model.fit(rows.assign(id=codes), rng=rng)
    budgets = fit.time_budget()
    named = animals[budgets.pop("id").to_numpy(int)].to_frame(index=False, name=["group", "id"])
    found: dict[str, Any] = {"shares": named.join(budgets.reset_index(drop=True)).to_dict("list")}
    if isinstance(fit, HMMFit):
        states = fit.state_table()
        found |= {"names": descriptive_names(fit, rows, states), "path": states["state"].to_numpy()}
    return found


def summary_with_averages(fit: FitResult, level: float) -> pd.DataFrame:
    """The fit's `summary`, and the same for the averages over its states."""
    layout, table = fit.likelihood.layout, fit.summary(level)
    if not layout.averages(fit.theta[None]):
        return table
    more = summarise(fit.likelihood, fit.theta, fit.individuals, level, report=layout.averages)
    return pd.concat([table, more])


def pseudo_values(fit: HMMFit) -> pd.DataFrame:
    """What each animal says of each quantity on its own: the values that a test compares.

    Its estimates in a mixed fit lean towards its group's, so their scatter would be too small.
    """
    samples = Samples((fit.likelihood,), (fit.individuals[None],))
    jackknife = Jackknife(samples, fit.theta[None], Allocation.plain([len(fit.individuals)]))
    found = jackknife.of_quantities(jackknife.common_quantities())
    each = zip(found.names, found.scales, found.values.T, strict=True)
    values = {name: scale.inverse(x) for name, scale, x in each}
    return pd.DataFrame(values, pd.Index(fit.data.ids, name="id"))


def by_individual(model: Model, fit: FitResult, rows: pd.DataFrame) -> pd.DataFrame:
    """Each individual's estimates in a fit to these rows. A chain is fitted to each one alone."""
    if isinstance(fit, HMMFit):
        return fit.by_individual
    fits = fit_each(model, dict(iter(rows.groupby("id", sort=False))))["fits"]
    return pd.DataFrame({id: own.estimates() for id, own in fits.items()}).T.rename_axis("id")


def meanings(fit: FitResult) -> pd.DataFrame:
    """The fit's `meanings`, with those of the averages and the spreads that a test may report."""
    table = fit.meanings().assign(spread=False)
    if not isinstance(fit, HMMFit):
        return table
    layout = fit.likelihood.conditional.layout
    averages = layout.averages(fit.theta[None, : layout.size])
    spreads = {f"spread({one.name})": Quantity.of(one, np.empty(0)) for one in layout.coefficients}
    more = pd.DataFrame([*averages.values(), *spreads.values()], [*averages, *spreads])
    more["spread"] = more.index.isin(spreads)
    return pd.concat([table, more.reindex(columns=table.columns)]).rename_axis("name")


def with_states(states: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The fitted rows with a table of their states. A column of the same name is kept."""
    states = states.drop(columns="id").reset_index(drop=True)
    rows = rows.reset_index(drop=True)
    return rows.rename(columns={name: f"{name}_input" for name in states}).join(states)
