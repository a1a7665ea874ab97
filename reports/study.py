# %% tags=["parameters"]
data_checks = data_notes = figure_folders = None
animals_tables = groups_tables = estimates_tables = budgets_tables = None
tests_tables = differences_tables = meanings_tables = test_details = None
study = seed = None

# %%
import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from markovlab.report import page, wording
from markovlab.study.diagnostics import mean_budgets, misfits

facts = json.loads(Path(data_notes).read_text())
units = facts["units"] | ({"length": study["data"]["unit"]} if "unit" in study["data"] else {})
models = []
for i, (name, spec) in enumerate(study["models"].items()):
    model = SimpleNamespace(
        name=name,
        spec=spec,
        folder=Path(figure_folders[i]),
        animals=wording.read_result(animals_tables[i]),
        groups=wording.read_result(groups_tables[i]),
        estimates=wording.read_result(estimates_tables[i]),
        budgets=wording.read_result(budgets_tables[i]),
        tests=wording.read_result(tests_tables[i]),
        differences=wording.read_result(differences_tables[i]),
    )
    model.tests["cautions"] = [t["cautions"] for t in json.loads(Path(test_details[i]).read_text())]
    meanings = wording.read_result(meanings_tables[i])
    model.labels = wording.parameter_labels(model.estimates, meanings, units)
    models.append(model)


def verdict(model):
    by = study["groups"].get("by")
    said = wording.answer(model.tests, [wording.group_name(g, by) for g in model.groups.group])
    if (model.tests[model.tests.scope == "groups"].pvalue <= wording.LEVEL).any():
        said += " " + wording.clearest(model.differences, model.labels, by)
    return said


def warnings(model):
    """What a reader must see before relying on the answer."""
    if said := wording.cautions(model.tests[model.tests.scope != "pair"]):
        page.warn(" ".join(said))
    if len(unfitted := model.animals[~model.animals.fitted]):
        page.warn(
            f"{len(unfitted)} of {len(model.animals)} animals could not be fitted on their own, "
            f"and {(~unfitted.used).sum()} of those are left out of the groups and tests."
        )
        fate = unfitted.used.map({True: "kept", False: "left out"})
        table = unfitted[["id", "group"]].assign(**{"in its group": fate, "reason": unfitted.note})
        page.show(table, "The animals with no fit of their own.")
    if len(misfit := misfits(model.groups)):
        page.warn(
            f"The model misses much of the pattern in {wording.joined(list(misfit.group))}: "
            f"successive residuals correlate by up to {misfit.autocorrelation.max():.2f}. Read "
            "its states with care, and see the checks below."
        )
    if lost := [
        group for group in model.animals.group.unique() if group not in set(model.groups.group)
    ]:
        page.warn(f"No usable animal is left in {wording.joined(lost)}.")


page.heading(study["title"], 1)
page.answer(verdict(models[0]))
if study["simulated"]:
    page.warn("These data are simulated. No animal was recorded.")
warnings(models[0])


# %%
def pictures(model, pattern, caption):
    paths = sorted(model.folder.glob(f"{pattern}.png"), key=lambda path: (len(path.name), path))
    if paths:
        page.picture(map(str, paths), caption)


def tests(model):
    rows = model.tests
    between = (rows.a + " and " + rows.b).fillna("all groups")
    table = pd.DataFrame(
        {
            "between": between.where(rows.scope != "within", "the animals of " + rows.a),
            "equal": rows.hypothesis,
            **rows[["statistic", "df"]],
            "p": rows.pvalue,
            "Monte Carlo error": rows.mc_error,
            "p adjusted": rows.adjusted_pvalue,
            "p by χ²": rows.chi2_pvalue,
        }
    )
    page.heading("Tests", 3)
    page.show(
        table.dropna(axis="columns", how="all"),
        "Report p. The χ² value is for comparison: it takes the animals of a group to be alike, "
        "and is too small where they are not. A large p does not show that groups are the same.",
        dict.fromkeys(["p", "p adjusted", "p by χ²"], page.pvalue)
        | {"statistic": ".2f", "df": ".0f", "Monte Carlo error": ".3f"},
    )
    methods = rows.dropna(subset="method").groupby(["hypothesis", "method"], sort=False).groups
    page.bullets(f"For “{equal}”, p comes from {method}." for equal, method in methods)
    page.bullets(
        f"{a} and {b}: {sentence}"
        for (a, b), pair in rows[rows.scope == "pair"].groupby(["a", "b"], sort=False)
        for sentence in wording.cautions(pair)
    )
    pictures(
        model,
        "null_*",
        "The observed statistic among those resampled under the hypothesis. Sign flips use a score "
        "statistic, not the likelihood ratio of the table.",
    )
    pictures(model, "pairs_*", "Each pair of groups, adjusted for the number of pairs.")


def interval(rows):
    return rows.lower.map(page.number) + " to " + rows.upper.map(page.number)


def estimates(model):
    page.heading("Estimates and effect sizes", 3)
    pictures(
        model,
        "estimates",
        "Dots are the animals' own fits; a triangle is one beyond the axis. Diamonds are the fits "
        "to whole groups, with 95% intervals.",
    )
    pictures(model, "transitions_*", "The transition probabilities of each group.")
    for (a, b), rows in model.differences.groupby(["a", "b"], sort=False):
        table = pd.DataFrame(
            {
                "parameter": rows.parameter.replace(model.labels),
                f"in {a}": rows.estimate_a,
                f"in {b}": rows.estimate_b,
                "difference": rows.difference,
                "95% interval": interval(rows),
            }
        )
        page.show(table, f"{b} less {a}. The intervals are not adjusted for their number.")
    rows = model.estimates
    table = rows[["group"]].assign(parameter=rows.parameter.replace(model.labels))
    table = table.assign(**rows[["estimate", "se"]], **{"95% interval": interval(rows)})
    caption = "The estimates of each group."
    page.show(table.assign(method=rows.note), caption, folded=len(model.differences) > 0 or None)
    caption = "The fit to each animal."
    page.show(model.animals.drop(columns=["used", "fitted"]), caption, FORMATS, folded=True)


def budgets(model):
    page.heading("Time budgets", 3)
    pictures(model, "budgets", "Each animal's time in each state, under the fit to its group.")
    page.show(
        mean_budgets(model.budgets).rename(columns={"dwell": "bout length (intervals)"}),
        "Means over the animals of each group; the length is the mean over all its bouts.",
        {"share": ".1%"},
    )


def checks(model):
    page.heading("Does the model fit?", 3)
    page.show(
        model.groups.drop(columns="note").rename(columns=HEADS), "The fit to each group.", FORMATS
    )
    page.bullets(
        f"{row.group}: {row.note}" for row in model.groups.dropna(subset="note").itertuples()
    )
    for number, group in enumerate(model.groups.group, start=1):
        with page.section(f"Checking plots for {group}", opened=number == 1):
            pictures(model, f"densities_{number}", "The data under the fitted laws of the states.")
            pictures(
                model,
                f"residuals_{number}",
                "Pseudo-residuals. A good model keeps them near the line and their autocorrelation "
                "near zero; the grey bands hold 95% of points under the model.",
            )
            pictures(model, f"states_{number}", "The most probable state at each time.")


HEADS = {"aic": "AIC", "bic": "BIC", "starts_agreeing": "starts that agree"}
FORMATS = dict.fromkeys(["loglik", "AIC", "BIC"], ".1f")
FORMATS |= dict.fromkeys(["observations", "starts", "starts that agree"], ".0f")
for model in models:
    page.heading(f"The model “{model.name.replace('_', ' ')}”")
    page.say(f"This is {wording.model_in_words(model.spec)}.")
    if model is not models[0]:
        page.answer(verdict(model))
        warnings(model)
    if len(model.tests):
        tests(model)
    estimates(model)
    budgets(model)
    if "streams" in model.spec:
        checks(model)

# %%
page.heading("The data")
account = wording.read_result(data_checks)
totals = account.drop(columns="id").groupby("group", sort=False).sum()
totals.insert(0, "animals", account.groupby("group").size())
page.bullets(facts["notes"])
totals = totals.rename(columns=lambda name: name.replace("_", " ")).T.rename_axis("")
page.show(
    totals.reset_index(),
    "What was read, by group. Unused rows fall between the intervals that were analysed.",
    dict.fromkeys(totals, ","),
)
page.show(account, "The same for each animal.", folded=True)

# %%
page.heading("Methods, to adapt")
every_test = pd.concat([model.tests for model in models])
page.say(wording.methods(study, facts, models[0].animals, every_test, seed))
page.say(
    "Dannemann, J. and Holzmann, H. (2008). The likelihood ratio test for hidden Markov models in "
    "two-sample problems. Computational Statistics & Data Analysis."
)
