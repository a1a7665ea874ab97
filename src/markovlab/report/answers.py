"""What each kind of test found, in sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from markovlab.report.results import ModelResults
from markovlab.report.wording import in_what, joined, lowered, number, p_equals
from markovlab.study.levels import percent

MOST_NAMED = 4  # groups in one sentence
# What an effect on each scale multiplies.
MULTIPLIED = {"log": "", "log-odds": ", as odds,", "log(x - 1)": ", less one row,"}


def of_tests(model: ModelResults) -> Iterator[str]:
    """What the tests that answer the study's question found."""
    if len(model.terms):
        yield from of_terms(model)
    elif model.controlled:
        yield from against_controls(model)
    elif len(model.scoped("groups", "within")) or model.tests.empty:
        names = [model.group_name(group) for group in model.groups["group"]]
        yield between_groups(model.tests, names, model.alpha)


def between_groups(tests: pd.DataFrame, groups: list[str], alpha: float) -> str:
    """What the tests between the groups found, or those between the animals of a single group.

    A test that is `void`, of switching between states that do not correspond, is no evidence.
    """
    between = tests[tests["scope"] == "groups"]
    rows = between if len(between) else tests[tests["scope"] == "within"]
    if rows.empty:
        return "There is only one animal to analyse, so nothing was compared."
    who = joined(groups) if len(groups) <= MOST_NAMED else f"the {len(groups)} groups"
    who = who if len(between) else "the animals"
    sentences = []
    for row in rows.itertuples():
        what = in_what(row.hypothesis)
        if pd.isna(row.pvalue):
            sentences.append(f"No test could be made of whether {who} differ {what}.")
        elif row.void:
            sentences.append(f"Whether {who} differ {what} cannot be judged.")
        else:
            sentences.append(_evidence(f"{who} differ {what}", row.pvalue, alpha))
        who = "they"
    rows, between = rows[~rows["void"]], between[~between["void"]]
    pairs = tests[tests["scope"] == "pair"]
    if len(pairs) and (between["pvalue"] <= alpha).any():
        first = between.loc[between["pvalue"] <= alpha, "hypothesis"].iloc[0]
        pairs = pairs[(pairs["hypothesis"] == first) & ~pairs["void"]]
        sentences.append(
            f"After adjustment, {(pairs['adjusted_pvalue'] <= alpha).sum()} of the {len(pairs)} "
            f"pairs of groups differ {in_what(first)}."
        )
    overall = rows["hypothesis"] == "all"
    if (rows["pvalue"][overall] > alpha).any() and (rows["pvalue"][~overall] <= alpha).any():
        sentences.append("A narrower test can find what the overall one misses.")
    return " ".join(sentences)


def against_controls(model: ModelResults) -> Iterator[str]:
    """How many lines differ from their controls."""
    for hypothesis, rows in model.pair_tests.groupby("hypothesis", sort=False):
        what, judged = in_what(hypothesis), rows["pvalue"].notna() & ~rows["void"]
        hits, total = rows[rows["hit"]].sort_values("pvalue"), judged.sum()
        if len(rows) == 1 and total:
            claim = f"{_pairs(rows, model, 'differs from')[0]} {what}"
            yield _evidence(claim, rows["pvalue"].iloc[0], model.alpha)
        elif total:
            each = zip(map(model.group_name, hits["b"]), hits["adjusted_pvalue"], strict=True)
            named = joined(f"{line} (adjusted {p_equals(pvalue)})" for line, pvalue in each)
            verb = "differ from their controls" if len(hits) > 1 else "differs from its control"
            count = "Both" if len(hits) == total == 2 else f"{len(hits) or 'None'} of the {total}"
            yield (
                f"{count} lines {'clearly ' * hits.empty}{verb} {what}"
                f"{f': {named}' * (0 < len(hits) <= MOST_NAMED)}."
            )
        if not judged.all():
            who = joined(map(model.group_name, rows["b"][~judged]), MOST_NAMED)
            yield f"For {who}, a difference {what} cannot be judged."


def equivalences(model: ModelResults) -> Iterator[str]:
    """Which pairs of groups are alike within the margin."""
    if model.equivalence.empty:
        return
    tests = model.tests.dropna(subset="equivalence_pvalue")
    for hypothesis, rows in tests.groupby("hypothesis", sort=False):
        named = isinstance(model.spec.get("margin"), dict)
        what = "in the named quantities" if named else in_what(hypothesis)
        alike = rows["equivalence_pvalue"] < model.alpha
        for text, own in ("is shown", rows[alike]), ("is not shown", rows[~alike]):
            each = zip(_pairs(own, model, "and"), own["equivalence_pvalue"], strict=True)
            if pairs := [f"{pair} ({p_equals(pvalue)})" for pair, pvalue in each]:
                who = "; ".join(pairs) if len(pairs) <= MOST_NAMED else f"{len(pairs)} pairs"
                yield f"Equivalence within the margin, {what}, {text} for {who}."


def of_covariates(model: ModelResults) -> Iterator[str]:
    """Whether each covariate has an effect, in each group."""
    for term, rows in model.scoped("effect").groupby("hypothesis", sort=False):
        claim = "the covariates have an effect" if term == "effects" else f"{term} has an effect"
        if len(rows) > MOST_NAMED:
            count = (rows["adjusted_pvalue"] <= model.alpha).sum()
            yield f"After adjustment, {claim} in {count} of the {len(rows)} groups."
            continue
        for row in rows.itertuples():
            where = f" in {model.group_name(row.a)}" * (len(model.groups) > 1)
            yield _evidence(claim + where, row.adjusted_pvalue, model.alpha, len(rows) > 1)


def of_terms(model: ModelResults) -> Iterator[str]:
    """Whether each term of a design matters, and what its units were."""
    for row in model.terms.itertuples():
        first, *others = model.design["factors"][row.term]
        claim = f"the animals differ with {first}"
        if others:
            claim = f"the effect of {first} depends on {joined(others)}"
            claim += " together" * (len(others) > 1)
        yield _evidence(f"{claim}, {in_what(row.hypothesis)}", row.pvalue, model.alpha)
    yield from (text for code, text in model.design["notes"] if code == "unit")


def sizes_of_effects(model: ModelResults) -> list[str]:
    """A sentence for each clear contrast of a term that matters. Averages lead."""
    if model.effects.empty:
        return []
    found = model.terms.loc[model.terms["pvalue"] <= model.alpha, ["hypothesis", "term"]]
    rows = model.effects[model.effects["adjusted_pvalue"] <= model.alpha].merge(found)
    rows = rows.drop_duplicates(["term", "contrast", "parameter"])
    meanings = model.meanings.reindex(rows["parameter"])
    rows["later"] = (meanings["kind"] != "average").to_numpy()
    if model.unlike:  # only what names no state
        rows = rows[(meanings["state"].astype("str") == "-1").to_numpy()]
    said = []
    rows = rows.sort_values(["later", "pvalue"])
    # The first finding of each term comes before a second of any.
    for row in rows.iloc[rows.groupby("term").cumcount().argsort(kind="stable")].itertuples():
        label, ends = model.labels[row.parameter], np.array([row.estimate, row.lower, row.upper])
        change, unit = " changes by", f" {label.unit}".rstrip() * (row.scale == "natural")
        if row.scale in MULTIPLIED:
            ends, change = np.exp(ends), f"{MULTIPLIED[row.scale]} is multiplied by"
        size, lower, upper = map(number, ends)
        if row.scale == "log" and ends[0] < 2:
            size, lower, upper = (f"{x - 1:+.0%}".replace("-", "−") for x in ends)
            change = " changes by"
        said.append(
            f"For {row.term} ({row.contrast}), {lowered(label.words)}{change} {size}{unit} "
            f"({percent(model.level)} interval {lower} to {upper}; adjusted "
            f"{p_equals(row.adjusted_pvalue)})."
        )
    return said


def _evidence(claim: str, pvalue: float, alpha: float, adjusted: bool = False) -> str:
    if pd.isna(pvalue):
        return f"No test could be made of whether {claim}."
    finding = "evidence" if pvalue <= alpha else "no clear evidence"
    return f"There is {finding} that {claim} ({'adjusted ' * adjusted}{p_equals(pvalue)})."


def _pairs(rows: pd.DataFrame, model: ModelResults, link: str) -> list[str]:
    return [f"{model.group_name(x.b)} {link} {model.group_name(x.a)}" for x in rows.itertuples()]
