# %% tags=["parameters"]
study = seed = data_checks = data_notes = model_files = choice_table = answer_text = None

# %%
import json
from pathlib import Path
from zipfile import ZipFile

from markovlab.io.write import read_written
from markovlab.pipeline.studies import all_outputs
from markovlab.report import details, findings, lines, page, ranking, wording
from markovlab.report.limits import limits
from markovlab.report.methods import methods
from markovlab.report.results import ModelResults
from markovlab.study.levels import percent

facts = json.loads(Path(data_notes).read_bytes())
models = [ModelResults(study, name, facts, all_outputs(study, name)) for name in study["models"]]
INTERVALS = f"{percent(study['level'])} intervals"
DOTS = (
    "Each dot is one animal's contribution to the estimate (its pseudo-value), and a triangle is "
    "one beyond the axis."
)


def pictures(model, stem, caption):
    """The figure of this name, or those whose names go on with a number."""
    with ZipFile(model.files["previews"]) as previews:
        names = [x for x in previews.namelist() if x.startswith((f"{stem}.", f"{stem}_"))]
        page.picture(map(previews.read, names), caption)


def on_fonts(model):
    with ZipFile(model.files["previews"]) as previews:
        notes = json.loads(previews.read("notes.json"))
    return [f"{note} Figures are drawn again once results/figures is deleted." for note in notes]


def summary_caption(model):
    whole = "the typical animal" if model.hidden else "the whole group"
    if len(model.means):
        return (
            f"The typical animal of each cell, with {INTERVALS}. Dots are the values that the "
            "tests compare: the contribution of each recording, or of each smallest block."
        )
    if len(model.pairs) > 1:
        return (
            f"Each {'line against its control' if model.controlled else 'pair of groups'}, with "
            f"{INTERVALS}, the clearest first. Red is significant after adjustment."
            + " A line whose states do not correspond has only averages and common states."
            * model.unlike
        )
    return f"{DOTS} Diamonds are {whole}, with {INTERVALS}." + len(model.pairs) * (
        " The difference is measured from the dotted line, and is red if it is significant after "
        "adjustment."
    )


def lead(model):
    """The answer, what limits it, and the study at a glance."""
    page.answer(*findings.answer(model))
    if study["simulated"] and model is models[0]:
        page.warn("These data are simulated. No animal was recorded.")
    for limit in limits(model):
        page.limit(*limit)
    pictures(model, "summary", summary_caption(model))
    if len(model.pairs) > 1:
        lines.table(model)
    states = "symbol"
    if model.hidden:
        states = f"most probable {'common ' * bool(model.unlike and model.labeller.common)}state"
    pictures(
        model, "ethogram", f"Each row is an animal, coloured by its {states}. White is no data."
    )
    for note in on_fonts(model):
        page.warn(note)


page.heading(study["title"], 1)
lead(models[0])
if answer_text:
    caveats = [f"Note: {limit.title}." for limit in limits(models[0]) if limit.advice]
    caveats += ["Note: These data are simulated."] * study["simulated"]
    caveats += [f"Note: {note}" for note in on_fonts(models[0])]
    said = "\n".join([str(findings.answer(models[0])), *caveats])
    Path(answer_text).write_text(f"{said}\n", encoding="utf-8")

if choice_table:
    page.heading("Which model predicts best?")
    page.say(
        "Models of the same streams are ranked within each group. The answer above comes from the "
        f"first in the config, “{models[0].name}”, whatever its rank."
    )
    rankings = read_written(choice_table, text=["group", "model", "note"])
    sets = rankings.groupby(["set", "group"], sort=False)
    for (_, group), rows in sets:
        where = f"In {models[0].group_name(group)}: " * (rankings.group.nunique() > 1)
        page.say(where + ranking.verdict(rows))
        if rows.loglik.notna().any():
            page.show(ranking.shown(rows), ranking.CAPTION, ranking.FORMATS, len(sets) > 4)


# %%
CHECKS = {
    "densities": "The data under the animals' fitted states.",
    "residuals": "Pseudo-residuals. A good model keeps them near the line, and their "
    "autocorrelation near zero. The grey bands hold 95% of points under the model.",
    "dwell": "The lengths of the decoded stays. The bars should follow the dashed line; if they do "
    "not, try a model with a dwell law.",
    "states": "The most probable state at each time.",
    "transitions": "The transition probabilities.",
}


def covariates(model):
    page.heading("Covariates", 3)
    for place, (_, label, *_) in enumerate(next(iter(model.fits.values()))["curves"], start=1):
        pictures(
            model,
            f"against_{place}",
            f"What the model predicts against {label} for the typical animal, were it to stay at "
            f"each value, with pointwise {INTERVALS}. Other covariates are at their means.",
        )
    details.coefficients(model)


def checks(model):
    page.heading("Does the model fit?", 3)
    details.fits(model)
    with ZipFile(model.files["previews"]) as previews:
        drawn = {name.removesuffix(".webp").rpartition("_")[2] for name in previews.namelist()}
    checked = {k: group for k, group in enumerate(model.groups.group, 1) if str(k) in drawn}
    for number, group in checked.items():
        with page.section(f"Checking plots for {group}"):
            for stem, caption in CHECKS.items():
                pictures(model, f"{stem}_{number}", caption)
    if len(checked) < len(model.fits):
        page.say("For the plots of other groups, name them under “checks” in the config.")


for model in models:
    page.heading(f"The model “{model.name.replace('_', ' ')}”")
    page.say(f"This is {wording.model_in_words(model.spec)}.")
    if model is not models[0]:
        lead(model)
    details.states(model)
    if len(model.terms):
        details.design(model)
    if len(model.tests):
        details.tests(model)
    if len(model.coefficients):
        covariates(model)
    page.heading("Estimates", 3)
    if len(model.pairs) == 1:
        lines.differences(model, next(model.pairs.itertuples()))
    if len(model.fits) <= details.MOST_GROUPS:
        pictures(model, "animals", f"{DOTS} Diamonds are the groups' estimates, with {INTERVALS}.")
    details.estimates(model)
    details.budgets(model)
    checks(model)

# %%
page.heading("The data")
account = wording.read_result(data_checks)
totals = account.drop(columns="id").groupby("group", sort=False).sum()
totals.insert(0, "animals", account.groupby("group").size())
page.bullets(facts["notes"])
totals = totals.loc[:, totals.any()].rename(columns=lambda name: name.replace("_", " "))
page.show(
    totals.reset_index(),
    "What was read, by group. Unused rows fall between the intervals that were analysed.",
    dict.fromkeys(totals, ","),
)
page.say(
    "The folder results/tables has this for each animal, and its estimates and states. "
    "results/figures has each figure as PNG, and as PDF with editable text."
)

# %%
page.heading("Methods, to adapt")
page.say(methods(study, facts, models, seed, ranked=bool(choice_table)))
page.say(
    "Dannemann, J. and Holzmann, H. (2008). The likelihood ratio test for hidden Markov models in "
    "two-sample problems. Computational Statistics & Data Analysis."
)
