"""The tables that follow a study's answer: its states, tests, estimates and fits."""

import pandas as pd

from markovlab.report import page
from markovlab.report.limits import OF_THE_METHOD
from markovlab.report.lines import interval
from markovlab.report.results import ModelResults
from markovlab.report.wording import joined, number, sources
from markovlab.study.designs import factors_of
from markovlab.study.diagnostics import mean_budgets
from markovlab.study.levels import percent
from markovlab.study.tests import behind_pvalues

MOST_GROUPS = 12  # with more, a table of every group's every estimate is left to its file
NOT_SAME = "A large p does not show that there is no difference."
FORMATS: page.Formats = {
    **dict.fromkeys(["p", "adjusted p", "p of equivalence"], page.pvalue),
    **dict.fromkeys(["likelihood ratio", "z", "spread", "autocorrelation"], ".2f"),
    **dict.fromkeys(["log-likelihood", "AIC", "BIC"], ",.1f"),
    **dict.fromkeys(["df", "observations"], ",.0f"),
    "Monte Carlo error": ".3f",
    "share of time": ".1%",
}


def states(model: ModelResults) -> None:
    if not model.hidden or model.spec["states"] == 1:
        return
    names = joined(f"{k} is “{name}”" for k, name in enumerate(model.labeller.states, start=1))
    source = (
        " The names come from what the animals do in them, and “names” in the config sets others."
    )
    terms = " A stay is an unbroken run in one state."
    if "angle" in model.spec["streams"]:
        terms += " Straightness is the concentration of the turning angles: 0 means any direction."
    page.say(f"Of its states, {names}.{source * ('names' not in model.spec)}{terms}")


def tests(model: ModelResults) -> None:
    rows = behind_pvalues(model.tests)
    between = (rows["b"] + " against " + rows["a"]).fillna("all groups")
    between = between.where(rows["scope"] != "within", "the animals of " + rows["a"])
    effect = rows["scope"] == "effect"
    columns = {
        "of": between.where(~effect, rows["a"]),
        "hypothesis": rows["hypothesis"].where(~effect, "no effect of " + rows["hypothesis"]),
        "likelihood ratio": rows["statistic"],
        **rows[["df", "z"]],
        "p": rows["pvalue"],
        "Monte Carlo error": rows["mc_error"],
        "adjusted p": rows["adjusted_pvalue"],
        "p of equivalence": rows.get("equivalence_pvalue"),
        "caution": pd.Series("the states do not correspond", rows.index).where(rows["void"]),
    }
    page.heading("Tests", 3)
    z = "z is the largest standardised difference among the tested quantities. "
    caption = f"The tests. {z * bool(rows['z'].notna().any())}{NOT_SAME}"
    page.show(
        pd.DataFrame(columns).dropna(axis="columns", how="all"), caption, FORMATS, _brief(model)
    )
    if rows["method"].notna().any():
        page.say(f"The p-values come from {', or from '.join(sources(rows))}.")
    notes = (text for own in rows["cautions"] for code, text in own if code in OF_THE_METHOD)
    page.bullets(dict.fromkeys(notes))
    if len(rows := model.equivalence):
        table = rows[["hypothesis"]].assign(difference=rows["b"] + " less " + rows["a"])
        table = table.assign(quantity=_named(model, rows), estimate=rows["difference"])
        table[f"{percent(2 * model.level - 1)} interval"] = interval(rows)
        table["margin"] = rows["least"].map(number) + " to " + rows["most"].map(number)
        caption = "Two groups are equivalent if every interval lies within its margin. These "
        caption += "p-values are not adjusted for the number of pairs."
        page.show(table.assign(p=rows["pvalue"]), caption, FORMATS)


def design(model: ModelResults) -> None:
    page.heading("The design", 3)
    page.show(
        model.terms.rename(
            columns={"mc_error": "Monte Carlo error", "statistic": "z", "pvalue": "p"}
        ),
        f"Each term of {model.study['design']['formula']}, tested on its own units of replication. "
        f"z is the largest standardised contrast. {NOT_SAME}",
        FORMATS,
    )
    means = model.comparable(model.means)
    page.show(_sized(model, means, factors_of(means)), "The means of the cells.", folded=True)
    for rows, keys, caption in (
        (model.effects, ["term"], "The contrasts behind each term"),
        (model.contrasts, ["by", "at"], "Each factor's effects at each value of another"),
    ):
        if len(rows := model.comparable(rows)):
            table = _sized(model, rows, ["hypothesis", *keys, "contrast", "scale"])
            table["adjusted p"] = rows["adjusted_pvalue"]
            page.show(table, f"{caption}, on the scales of their links.", FORMATS, folded=True)


def coefficients(model: ModelResults) -> None:
    rows = model.coefficients
    table = rows[["group", "parameter", "estimate", "se"]]
    table[f"{percent(model.level)} interval"] = interval(rows)
    page.show(table, "Intercepts and slopes, on the scales of their links.", folded=True)


def estimates(model: ModelResults) -> None:
    if len(model.fits) > MOST_GROUPS:
        return
    rows, caption = model.estimates.reset_index(drop=True), "The estimates of each group."
    table = _sized(model, rows, ["group"])
    for group in model.astray:  # their states have names of their own
        own, labeller = rows["parameter"][rows["group"] == group], model.labeller_of(group)
        meanings = model.meanings.loc[own].itertuples()
        table.loc[own.index, "quantity"] = [str(labeller(row)) for row in meanings]
    if len(model.pooled) < len(model.fits) and model.hidden:
        table["spread"] = rows["spread"]
        caption += " The spread is the sd between animals, in logs or log-odds: 0.2 is about 20%."
    page.show(table, caption, FORMATS, folded=len(model.fits) > 1 or None)


def budgets(model: ModelResults) -> None:
    """On states that mean the same in every group."""
    common = model.hidden and len(model.groups) > 1
    if common and model.shares.empty:
        page.warn("No common states could be fitted, so the groups' budgets cannot be compared.")
        return
    table = mean_budgets(model.shares if common else model.budgets).drop(
        columns="bouts", errors="ignore"
    )
    caption = "Time budgets: means over the animals."
    if model.hidden:
        names, (length, unit) = model.labeller.common or model.labeller.states, model.labeller.row
        table["state"] = [names[int(state) - 1] for state in table["state"]]
        table[f"mean stay ({unit})"] = table.pop("dwell") * length
        caption += " These common states come from one fit to all the groups." * common
    page.show(table.rename(columns={"share": "share of time"}), caption, FORMATS, _brief(model))


def fits(model: ModelResults) -> None:
    table = model.groups.drop(columns=["note", "starts", "starts_agreeing"], errors="ignore")
    names = {"loglik": "log-likelihood", "aic": "AIC", "bic": "BIC"}
    mixed = (
        " In a mixed one, each animal has its own parameters. The autocorrelation is that of the"
    )
    mixed += " residuals, and is near zero if the model fits."
    caption = f"The fit to each group.{mixed * model.hidden}"
    page.show(table.rename(columns=names), caption, FORMATS, _brief(model))


def _brief(model: ModelResults) -> bool | None:
    """Whether to fold a table away: beside a table of lines, every other one is."""
    return len(model.pairs) > 1 or None


def _named(model: ModelResults, rows: pd.DataFrame) -> list[str]:
    return [str(model.labels[name]) for name in rows["parameter"]]


def _sized(model: ModelResults, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table = rows[keys].assign(quantity=_named(model, rows), estimate=rows["estimate"])
    return table.assign(**{f"{percent(model.level)} interval": interval(rows)})
