"""Do these samples differ? The likelihood-ratio test of Dannemann and Holzmann (2008)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from markovlab.comparison.calibration import calibrate, check_settings
from markovlab.comparison.design import Design, merge_nested_blocks, read_design
from markovlab.comparison.hypotheses import hypothesis_for
from markovlab.comparison.observed import observe
from markovlab.comparison.result import Comparison
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import asymptotic
from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.inputs import require_one_interval
from markovlab.core.likelihood import Model, Search
from markovlab.core.random import Seed, draw_seed


def compare(
    model: Model | Sequence[Model],
    *samples: Any,
    equal: Any = "all",
    calibration: str = "auto",
    draws: int = 999,
    paired: bool | None = None,
    names: Sequence[str] | None = None,
    rng: Seed = 0,
) -> Comparison:
    """Test a hypothesis about two or more independent samples.

    model        one model for all the samples, or a list with one for each.
    samples      each one series, or a list, mapping or table with one for each individual.
    equal        "all", "transitions", "emissions", parameter names, or a function that takes each
                 sample's parameters and returns what is zero under the hypothesis.
    calibration  "chi2", "bootstrap", "individuals", or "auto": "individuals" where a sample has
                 several; otherwise the bootstrap, or chi-square for long and well-determined fits.
    paired       True if the samples are the same animals, matched by id or position. By default
                 an id in several samples is one animal; False says that they are different ones.

    A `block` column (dish, day) keeps resampling within blocks.
    """
    check_settings(calibration, draws)
    models = models_for(model, len(samples))
    names = [str(name) for name in (range(1, len(samples) + 1) if names is None else names)]
    if len(set(names)) != len(samples) or len(names) != len(samples):
        raise InputError(
            f"The {len(samples)} samples need as many different names: {listing(names)}."
        )
    parts = [_read(*arguments) for arguments in zip(models, samples, names, strict=True)]
    require_one_interval([part.interval for part in parts])
    parts, notes = merge_nested_blocks(parts, paired)
    bound = _bind(models, parts, names)

    # An individual with no observation would only dilute the resampling.
    kept = [
        np.flatnonzero(k.observed[u[0]] > 0)
        for k, u in zip(bound.likelihoods, bound.units, strict=True)
    ]
    for name, part, mine in zip(names, parts, kept, strict=True):
        if len(mine) == 0:
            raise InputError(f"Sample {name} is empty: it holds no usable observation.")
        if empty := [
            part.ids[i] if part.ids else i for i in np.setdiff1d(range(part.individuals), mine)
        ]:
            notes += (f"Left out of sample {name}, with no observation: {listing(empty)}.",)
    bound = replace(
        bound, units=tuple(u[:, mine] for u, mine in zip(bound.units, kept, strict=True))
    )
    design = read_design(parts, kept, paired)
    design = replace(design, notes=notes + design.notes)
    return run_test(bound, equal, design, names, calibration, draws, draw_seed(rng))


def run_test(
    samples: Samples,
    equal: Any,
    design: Design,
    names: Sequence[str],
    calibration: str,
    draws: int,
    seed: int,
) -> Comparison:
    """Fit freely, fit under the hypothesis, take twice the difference, calibrate."""
    hypothesis = hypothesis_for(samples, equal)
    observed = observe(samples, hypothesis, names, seed)
    ratio = observed.ratio
    df, chi2_pvalue = (x[0] for x in asymptotic(samples, hypothesis, ratio))
    if df == 0 and hypothesis.tied is None:
        raise InputError(
            "The restriction has no slope where it holds, so it is not regular. It must depend on "
            "free parameters (a chain has none for a transition that no sample holds), and be "
            "written as a - b rather than (a - b) ** 2."
        )
    found = calibrate(
        samples, hypothesis, ratio, design, float(chi2_pvalue), calibration, draws, seed
    )

    cautions = design.notes + found.notes
    if df == 0:
        cautions += ("No parameter is estimated in more than one sample, so nothing is tested.",)
    if not ratio.converged[0]:
        cautions += ("A fit did not converge, so the statistic may be inexact.",)
    if ratio.restricted.handicap[0]:
        cautions += ("The states are too alike to keep their pairing under the hypothesis.",)
    if samples.on_boundary(ratio.restricted.theta)[0]:
        cautions += ("The restricted fit is on a boundary, so the chi-square limit does not hold.",)
    fits, restricted = [], []
    for search, (likelihood, theta, units) in zip(
        observed.searches, samples.each(ratio.restricted.theta), strict=True
    ):
        fits.append(likelihood.result(search, units[0]))
        loglik = float(likelihood.evaluate(theta, units)[0][0])
        under = Search(theta[0], loglik, bool(ratio.restricted.converged[0]))
        restricted.append(likelihood.result(under, units[0]).estimate)
    return Comparison(
        hypothesis=hypothesis.text,
        names=tuple(names),
        statistic=float(ratio.statistic[0]),
        df=int(df),
        pvalue=found.pvalue,
        chi2_pvalue=float(chi2_pvalue),
        calibration=found.calibration,
        method=found.method,
        mc_error=found.mc_error,
        null=found.null,
        null_reference=found.reference,
        fits=tuple(fits),
        restricted=tuple(restricted),
        restricted_loglik=float(ratio.restricted.value[0]),
        repaired=found.repaired + int(ratio.repaired[0]),
        failed=found.failed,
        pairs=tuple(design.stratum[design.sample == j] for j in range(len(samples)))
        if design.paired
        else None,
        cautions=cautions,
    )


def compare_individuals(
    model: Model,
    data: Any,
    *,
    equal: Any = "all",
    calibration: str = "auto",
    draws: int = 999,
    rng: Seed = 0,
) -> Comparison:
    """Test whether the individuals of one group differ: each is a sample of its own."""
    group = model.read(data).without_blocks()
    if group.individuals < 2:
        raise InputError("At least two individuals are needed to test whether they differ.")
    names = [str(name) for name in group.ids or range(group.individuals)]
    each = [group.take(np.array([i])) for i in range(group.individuals)]
    return compare(
        model, *each, equal=equal, calibration=calibration, draws=draws, names=names, rng=rng
    )


def covariate_test(
    model: Model,
    data: Any,
    term: str = "effects",
    *,
    calibration: str = "auto",
    draws: int = 999,
    rng: Seed = 0,
) -> Comparison:
    """Test that a covariate, or by default every covariate, has no effect on the transitions."""
    group = model.read(data).without_blocks()
    likelihood = model.bind(group)
    groups = likelihood.groups()
    if "effects" not in groups:
        raise InputError("The model has no transition formula, so there is no effect to test.")
    terms = [
        name
        for name, mask in groups.items()
        if mask.any() and not (mask & ~groups["effects"]).any()
    ]
    if term not in terms:
        raise unknown("term", term, terms)
    columns = dict.fromkeys(
        name.rsplit("[", 1)[0] for name in np.array(likelihood.names)[groups[term]]
    )

    def slopes(sample: Any) -> list[np.ndarray]:
        return [sample[column] for column in columns]

    found = compare(model, group, equal=slopes, calibration=calibration, draws=draws, rng=rng)
    return replace(found, hypothesis=f"no effect of {listing(columns)}")


def models_for(model: Model | Sequence[Model], count: int) -> list[Model]:
    """A model for each of `count` samples."""
    models = list(model) if isinstance(model, Sequence) else [model] * count
    if count == 0:
        raise InputError("No sample was given.")
    if not all(hasattr(one, "bind") and not isinstance(one, type) for one in models):
        raise InputError(
            "The first argument must be a model, such as HMM(2, Normal()), or a list of them."
        )
    if len(models) != count:
        raise InputError(f"There are {len(models)} models for {count} samples.")
    return models


def _read(model: Model, sample: Any, name: str) -> Data:
    try:
        return model.read(sample)
    except InputError as error:
        raise type(error)(f"Sample {name}: {error}") from None


def _bind(models: Sequence[Model], parts: Sequence[Data], names: Sequence[str]) -> Samples:
    try:
        return Samples.bind(models, parts)
    except InputError:
        # Rows are named within the joined data, so find the sample that is at fault on its own.
        for model, part, name in zip(models, parts, names, strict=True):
            try:
                model.bind(part)
            except InputError as error:
                raise type(error)(f"Sample {name}: {error}") from None
        raise
