"""Do these samples differ? The likelihood-ratio test of Dannemann and Holzmann (2008)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from markovlab.comparison.allocation import Allocation, allocate
from markovlab.comparison.calibration.base import Case
from markovlab.comparison.calibration.chi_square import asymptotic
from markovlab.comparison.calibration.choice import calibrate, require_calibration
from markovlab.comparison.correspondence import on_unlike_states
from markovlab.comparison.hypotheses import Equal
from markovlab.comparison.observed import fit_for, observe
from markovlab.comparison.result import Comparison
from markovlab.comparison.samples import Samples, models_for, resolved
from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing, located
from markovlab.core.inputs import DataLike, require_one_interval
from markovlab.core.interfaces import Search
from markovlab.core.notes import Note
from markovlab.core.random import Seed, draw_seed
from markovlab.hmm.result import HMMFit
from markovlab.inference.result import FitResult, Model

CAUTIONS = {
    "nothing_tested": "No parameter is estimated in more than one sample, so nothing is tested.",
    "no_ratio": "No proper maximum was found under the hypothesis, so no likelihood ratio.",
    "not_converged": "A fit did not converge, so the statistic may be inexact.",
    "label_switching": "The states are too alike to keep their pairing under the hypothesis.",
    "boundary": "The restricted fit is on a boundary, so the chi-square limit does not hold.",
}


def compare(
    model: Model | Sequence[Model],
    *samples: DataLike | FitResult,
    equal: Equal = "all",
    calibration: str = "auto",
    draws: int = 999,
    paired: bool | None = None,
    nested: bool = False,
    names: Sequence[str] | None = None,
    rng: Seed = 0,
) -> Comparison:
    """Test a hypothesis about two or more independent samples.

    Parameters
    ----------
    model
        One model for all the samples, or a list with one for each.
    *samples
        Each is one series, or a list, mapping or table with a series for each individual. A
        `block` column (dish, day) keeps resampling within blocks, or makes them the units. A fit
        stands for its data, and a fit of this model saves fitting them again.
    equal
        "all", "transitions", "emissions", "stationary", "dwell", parameter names, or a function
        that takes each sample's parameters and returns what is zero under the hypothesis. These
        concern the typical individual. "spread" asks whether the individuals vary equally.
    calibration
        "auto" takes "individuals" where a sample has several, and "stretches" where each is one
        long series: both compare pseudo-values. For short series it takes "bootstrap". That,
        "chi2" and "permutation" calibrate the likelihood ratio.
    draws
        The number of resamples.
    paired
        True if the samples are the same animals, matched by id or position. By default an id in
        several samples is one animal; False says that they are different ones.
    nested
        True if each sample has blocks of its own, although their labels recur in other samples.
    names
        Of the samples; by default their numbers, from 1.
    rng
        A seed or a generator, for the starts and the resamples.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import markovlab as ml
    >>> test = ml.compare(ml.MarkovChain(), "aaaabbbb" * 10, "aabb" * 20, calibration="chi2")
    >>> round(test.statistic, 2), test.df
    (11.08, 2)
    """
    require_calibration(calibration, draws)
    models = models_for(model, len(samples))
    names = [str(name) for name in (range(1, len(samples) + 1) if names is None else names)]
    if len(set(names)) != len(samples) or len(names) != len(samples):
        raise InputError(
            f"The {len(samples)} samples need as many different names: {listing(names)}."
        )
    data = [x.data if isinstance(x, FitResult) else x for x in samples]
    models, bound, allocation = bind_samples(models, data, names, paired, nested)
    require_calibration(calibration, draws, allocation)
    earlier = {
        j: x for j, x in enumerate(samples) if isinstance(x, HMMFit) and x.model == models[j]
    }
    seed = draw_seed(rng)
    return run_test(models, bound, equal, allocation, names, calibration, draws, seed, earlier)


def bind_samples(
    models: Sequence[Model],
    samples: Sequence[DataLike],
    names: Sequence[str],
    paired: bool | None,
    nested: bool,
) -> tuple[list[Model], Samples, Allocation]:
    """The resolved models, their likelihoods of the user's data, and the units in those."""
    parts = []
    for one, sample, name in zip(models, samples, names, strict=True):
        with located(f"Sample {name}"):
            parts.append(one.read(sample))
    require_one_interval([part.interval for part in parts])
    models = resolved(models, [part.individuals for part in parts])
    bound = _bind(models, parts, names)

    # An individual with no observation would only dilute the resampling.
    notes: tuple[Note, ...] = ()
    kept = [k.observed[u[0]] > 0 for k, u in zip(bound.likelihoods, bound.indices, strict=True)]
    for name, part, keep in zip(names, parts, kept, strict=True):
        if not keep.any():
            raise InputError(f"Sample {name} is empty: it holds no usable observation.")
        if empty := [part.ids[i] if part.ids else i for i in np.flatnonzero(~keep)]:
            text = f"Left out of sample {name}, with no observation: {listing(empty)}."
            notes += (Note("left_out", text),)
    indices = tuple(u[:, keep] for u, keep in zip(bound.indices, kept, strict=True))
    allocation = allocate(parts, [np.flatnonzero(keep) for keep in kept], paired, nested, notes)
    return models, replace(bound, indices=indices), allocation


def run_test(
    models: Sequence[Model],
    samples: Samples,
    equal: Equal,
    allocation: Allocation,
    names: Sequence[str],
    calibration: str,
    draws: int,
    seed: int,
    earlier: Mapping[int, HMMFit] | None = None,
) -> Comparison:
    """Fit freely, fit under the hypothesis, take twice the difference, calibrate."""
    samples, hypothesis, searches = fit_for(models, samples, equal, names, seed, earlier)
    ratio, searches = observe(samples, hypothesis, searches, seed)
    df, chi2_pvalue = (x.item() for x in asymptotic(samples, hypothesis, ratio))
    if df == 0 and not hypothesis.attainable:
        raise InputError(
            "The restriction has no slope where it holds, so it is not regular. It must depend on "
            "free parameters (a chain has none for a transition that no sample holds), and be "
            "written as a - b rather than (a - b) ** 2."
        )
    case = Case(samples, hypothesis, ratio, allocation, chi2_pvalue)
    found = calibrate(case, calibration, draws, seed)

    holds = {
        "nothing_tested": df == 0,
        "no_ratio": np.isnan(ratio.statistic[0]),
        "not_converged": not (ratio.converged[0] or np.isnan(ratio.statistic[0])),
        "label_switching": ratio.restricted.penalty[0] > 0,
        "boundary": np.isnan(found.z) and samples.on_boundary(ratio.restricted.theta)[0],
    }
    own = (Note(code, text) for code, text in CAUTIONS.items() if holds[code])
    cautions = (*on_unlike_states(case.unlike, names), *allocation.notes, *found.cautions, *own)
    found = replace(found, cautions=cautions, repaired=found.repaired + int(ratio.repaired[0]))
    fits, restricted = [], []
    for j, (likelihood, theta, indices) in enumerate(samples.each(ratio.restricted.theta)):
        fits.append(models[j].result(likelihood, searches[j], indices[0]))
        loglik = float(likelihood.evaluate(theta, indices)[0][0])
        under = Search(theta[0], loglik, bool(ratio.restricted.converged[0]))
        restricted.append(models[j].result(likelihood, under, indices[0]).estimate)
    return Comparison(
        **vars(found),
        hypothesis=hypothesis.text,
        names=tuple(names),
        statistic=float(ratio.statistic[0]),
        df=df,
        chi2_pvalue=chi2_pvalue,
        fits=tuple(fits),
        restricted=() if holds["no_ratio"] else tuple(restricted),
        restricted_loglik=float(ratio.restricted.value[0]),
        case=case,
    )


def compare_individuals(
    model: Model,
    data: DataLike,
    *,
    equal: Equal = "all",
    calibration: str = "auto",
    draws: int = 999,
    rng: Seed = 0,
) -> Comparison:
    """Test whether the individuals of one group differ: each is a sample of its own.

    Parameters
    ----------
    data
        A list, mapping or table with a series for each individual.
    model, equal, calibration, draws, rng
        As in `compare`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import markovlab as ml
    >>> animals = {"x": "aaaabbbb" * 10, "y": "aabb" * 20, "z": "aaabbb" * 10}
    >>> test = ml.compare_individuals(ml.MarkovChain(), animals, calibration="chi2")
    >>> test.names, test.df
    (('x', 'y', 'z'), 4)
    """
    group = replace(model.read(data), blocks=None)
    if group.individuals < 2:
        raise InputError("At least two individuals are needed to test whether they differ.")
    names = [str(name) for name in group.ids or range(group.individuals)]
    each = [group.take(np.array([i])) for i in range(group.individuals)]
    return compare(
        model, *each, equal=equal, calibration=calibration, draws=draws, names=names, rng=rng
    )


def _bind(models: Sequence[Model], parts: Sequence[Data], names: Sequence[str]) -> Samples:
    try:
        return Samples.bind(models, parts)
    except InputError:
        # Rows are named within the joined data, so find the sample that is at fault on its own.
        for model, part, name in zip(models, parts, names, strict=True):
            with located(f"Sample {name}"):
                model.bind(part)
        raise
