"""Which factors of an experiment change behaviour? The default test, for each term of a design."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from markovlab.comparison.allocation import Allocation, distinct_rows
from markovlab.comparison.blind import with_blind
from markovlab.comparison.calibration.choice import require_calibration
from markovlab.comparison.compare import bind_samples
from markovlab.comparison.correspondence import on_unlike_states, unpaired_states
from markovlab.comparison.designs.design import Design
from markovlab.comparison.designs.recordings import Recordings
from markovlab.comparison.designs.result import Anova
from markovlab.comparison.designs.terms import Factor, firsts, terms_of, variables_of
from markovlab.comparison.observed import fit_for, observe
from markovlab.comparison.pseudovalues import Jackknife, Scores
from markovlab.comparison.samples import models_for
from markovlab.comparison.spare import SPARE_STATES, has_spare_states, with_shares
from markovlab.core.errors import InputError, LimitError, listing
from markovlab.core.random import Seed, draw_seed
from markovlab.core.thresholds import MOST_COLUMNS
from markovlab.inference.result import Model


def anova(
    model: Model,
    data: pd.DataFrame,
    formula: str,
    *,
    equal: str | Sequence[str] = "all",
    blocks: str | Sequence[str] = (),
    paired: bool | None = None,
    draws: int = 999,
    rng: Seed = 0,
) -> Anova:
    """Test each term of an experiment's design, on the units that its treatment was given to.

    Every cell of the design has its own fit, so all that is not tested may follow the design too.

    Parameters
    ----------
    model
        An HMM or a chain.
    data
        A tidy table with the model's columns, an `id`, and the design's variables.
    formula
        Such as "~ genotype * dose". Text is a category, and a number has a slope unless it is
        written C(dose). A variable that changes within an id is a factor within individuals.
    equal
        Which parameters to test, by the names that `compare` takes.
    blocks
        The columns of nested units, the largest first: ["day", "dish"]. By default the column
        `block`, if there is one. Labels count within the columns before them, so
        ["genotype", "dish"] says that each genotype has its own dishes, however they are numbered.
    paired
        False if an id that recurs in another cell or block is another animal.
    draws
        The number of resamples.
    rng
        A seed or a generator, for the starts and the resamples.

    Returns
    -------
    Anova

    Examples
    --------
    >>> import pandas as pd
    >>> import markovlab as ml
    >>> model = ml.HMM(1, ml.Normal(sd=1.0))
    >>> cells = enumerate([(dose, line) for dose in (0, 1, 2) for line in "ab"] * 3)
    >>> rows = [(k, x, y, v) for k, (x, y) in cells for v in model.at(mean=x).simulate(30, rng=k)]
    >>> table = pd.DataFrame(rows, columns=["id", "dose", "line", "value"])
    >>> (ml.anova(model, table, "~ line * dose").table["pvalue"] < 0.01).to_dict()
    {'line': False, 'dose': True, 'line:dose': False}
    """
    require_calibration("auto", draws)
    terms, expressions = terms_of(formula)
    variables, seed = variables_of(expressions.values()), draw_seed(rng)
    _require_usable(models_for(model, 1)[0], data, variables, equal)
    blocks = [blocks] if isinstance(blocks, str) else blocks
    recordings = Recordings.of(data, variables, blocks, paired is not False)
    factors = {name: Factor.of(x, recordings.table) for name, x in expressions.items()}
    bins = recordings.bins(factors)
    cell = distinct_rows(bins.to_numpy())
    names, tables = zip(*recordings.cells(cell), strict=True)
    models, samples, given = bind_samples([model] * len(names), tables, names, False, False)
    if not given.several:
        raise InputError("Each cell of the design has one individual, so nothing is replicated.")
    if samples.likelihoods[0].layout.size > MOST_COLUMNS:
        raise LimitError(f"The limit is {MOST_COLUMNS} parameters in the model of a design.")

    samples, hypothesis, searches = fit_for(models, samples, equal, names, seed)
    theta = samples.match(np.hstack([search.theta[None] for search in searches]))
    kept = cell.argsort(kind="stable")[samples.pooled()[0]]
    design = Design(terms, factors, recordings.units, bins).take(kept)
    if lost := [name for name in factors if name not in design.factors]:
        raise InputError(f"{listing(lost)} never varies among the individuals with observations.")
    design, rows, allocation = _by_smallest_unit(design, given)
    jackknife = Jackknife(samples, theta, allocation)
    pseudo, spare = jackknife.tested(hypothesis), []
    if not hypothesis.spreads and has_spare_states(samples, [one.loglik for one in searches]):
        restricted = observe(samples, hypothesis, searches, seed)[0].restricted
        if np.isfinite(restricted.value[0]):
            pseudo = Scores(jackknife, restricted.theta, hypothesis.total).tested(hypothesis)
            spare = [SPARE_STATES]
    if not pseudo.scales:
        raise InputError(
            f"No reported quantity depends on {listing(np.atleast_1d(equal))} alone. Name a whole "
            "set of parameters, such as 'transitions'."
        )
    if len(terms) == 1:  # beside another term's effects, the units would not be exchangeable
        pseudo = (with_shares if spare else with_blind)(pseudo, jackknife, hypothesis)
    fits = (
        one.result(likelihood, replace(search, theta=own[0]), indices[0])
        for one, search, (likelihood, own, indices) in zip(
            models, searches, samples.each(theta), strict=True
        )
    )
    unlike = on_unlike_states(unpaired_states(samples, theta), names)
    return Anova(
        formula=formula,
        equal=listing(np.atleast_1d(equal)),
        names=names,
        fits=tuple(fits),
        design=design,
        variables=recordings.table.iloc[kept[rows]].reset_index(drop=True),
        jackknife=jackknife,
        pseudo=pseudo,
        parameters=int(hypothesis.df(samples, theta)[0]) // (len(names) - 1),
        draws=draws,
        seed=seed,
        general=(*unlike, *spare, *given.notes),
    )


def _require_usable(model: Model, data: object, variables: Sequence[str], equal: object) -> None:
    if not isinstance(data, pd.DataFrame):
        raise InputError("A design needs one table, with a column `id` and one for each factor.")
    if callable(equal):
        raise InputError("A design is tested on named parameters. For a function, use compare.")
    if both := set(variables) & set(getattr(model, "covariates", ())):
        raise InputError(
            f"{listing(sorted(both))} is in a formula of the model and in the design. Every "
            "parameter follows the design already, so leave it out of the model."
        )


def _by_smallest_unit(design: Design, given: Allocation) -> tuple[Design, np.ndarray, Allocation]:
    """Where nothing varies within the innermost blocks, the jackknife leaves out whole blocks.

    Returns the design with a row for each pseudo-value, those rows, and their allocation.
    """
    blocks = dict([*design.units.items()][:-1])
    if blocks and not design.varies(tuple(design.factors), codes := [*blocks.values()][-1]):
        nested = tuple(pd.factorize(codes[given.sample == j])[0] for j in np.unique(given.sample))
        allocation = Allocation.plain([own.max() + 1 for own in nested])
        if allocation.several:
            rows = firsts(codes)
            return (
                replace(design, units=blocks).take(rows),
                rows,
                replace(allocation, nested=nested),
            )
    return design, np.arange(len(given.sample)), given
