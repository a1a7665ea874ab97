"""The pooled and the mixed fit to all the larvae, beside a fit to each larva alone."""

from pathlib import Path

import pandas as pd

from markovlab.core.random import stream
from markovlab.hmm.families import Gamma, VonMises
from markovlab.hmm.model import HMM
from markovlab.io.write import write_table
from markovlab.papers.designs import POOLED
from markovlab.study.animals import split
from markovlab.study.fits import facts, fit_each

STREAMS = {"step": Gamma(), "angle": VonMises(shared="mean")}
MODELS = {"pooled": HMM(2, STREAMS, **POOLED), "mixed": HMM(2, STREAMS)}


def run(steps: Path, estimates: Path, models: Path, each: Path, seed: int) -> None:
    table = pd.read_parquet(steps, columns=["id", "segment", *STREAMS])
    fits = {
        name: model.fit(table, rng=stream(seed, "population", name))
        for name, model in MODELS.items()
    }
    own = fit_each(MODELS["pooled"], split(table, "id"), rng=seed)["fits"]
    alone = pd.DataFrame({id: fit.estimates() for id, fit in own.items()}).T

    columns = {"own_median": alone.median(), "spread": fits["mixed"].spread}
    for name, fit in fits.items():
        summary = fit.summary()
        columns[name] = summary["estimate"]
        columns |= {f"{name}_{end}": summary[end] for end in ("lower", "upper")}
    names = fits["mixed"].estimates().index
    write_table(pd.DataFrame(columns, names).reset_index(), estimates)

    reported = "loglik", "aic", "observations", "converged"
    rows = [{"model": name, **facts(fit, reported, fit.notes)} for name, fit in fits.items()]
    write_table(pd.DataFrame(rows), models)

    within = fits["mixed"].by_individual
    both = {"alone": alone.reindex_like(within).stack(), "mixed": within.stack()}
    write_table(pd.DataFrame(both).rename_axis(["larva", "parameter"]).reset_index(), each)
