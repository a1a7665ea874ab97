# %% tags=["parameters"]
ledger = None
reports = None
seed = None

# %%
from pathlib import Path

from IPython.display import HTML, display
from markupsafe import Markup

from markovlab.io.write import read_written
from markovlab.report import page

ABOUT = {
    "larvae": "The first paper's analysis, on real larvae",
    "simulations": "The size of the χ² test: Figures 1 to 3 and the whole grid",
    "calibration": "The level, coverage and power of the default analyses, on simulated animals",
    "chains": "The second paper: ML against quasi-likelihood",
    "turns": "The larvae's turns as a Markov chain",
    "study": "Your study",
}
ORDER = {
    "differs": "What differs",
    "matches": "What matches",
    "cannot be checked": "What cannot be checked",
}
rows = read_written(ledger, text=["published", "reproduced", "tolerance"])
total = rows.verdict.value_counts().reindex(ORDER, fill_value=0)

page.heading("The two papers, checked", 1)
page.answer(
    f"Of {len(rows)} published values and claims, {total['matches']} match our results, "
    f"{total['differs']} differ, and {total['cannot be checked']} cannot be checked."
)
counts = rows.groupby("paper", sort=False).verdict.value_counts().unstack(fill_value=0)
page.show(
    counts.reindex(columns=["matches", "differs", "cannot be checked"], fill_value=0).reset_index(),
    "Verdicts by paper.",
)
page.say(
    "The first paper derives a two-sample likelihood-ratio test for hidden Markov models. Its "
    "larvae's tracks are not available, so its Tables 1 and 2 can be checked only against "
    "themselves. The second compares maximum likelihood with quasi-likelihood in second-order "
    "chains."
)
page.say(
    "Code computes every verdict. A printed number matches if it is less than one unit of its "
    "last digit from ours. A claim in words is restated as a rule, shown as its tolerance; that "
    "rule is our reading, and the figures are given so that you can apply another. The seed is "
    f"{seed}."
)

# %%
page.heading("The reports")
links = (
    Markup('<li><a href="{}">{}</a></li>').format(p.name, ABOUT.get(p.stem, p.stem))
    for p in map(Path, reports)
)
display(HTML(str(Markup("<ul>{}</ul>").format(Markup().join(links)))))

# %%
for paper, part in rows.groupby("paper", sort=False):
    page.heading(paper)
    for verdict, title in ORDER.items():
        chosen = part[part.verdict == verdict].drop(columns=["paper", "verdict"])
        if len(chosen):
            page.heading(title, 3)
            caption = f"{len(chosen)} item{'s' if len(chosen) > 1 else ''}."
            page.show(chosen.dropna(axis="columns", how="all"), caption, folded=False)
