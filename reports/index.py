# %% tags=["parameters"]
ledger = None
reports = None
seed = None

# %%
from pathlib import Path

from markovlab.io.write import read_written
from markovlab.papers.sequential import MOST_REPLICATES, STANDARD_ERRORS
from markovlab.report import page

ABOUT = {
    "larvae": "The first paper's analysis, on real larvae",
    "simulations": "The size of the χ² test: Figures 1 to 3 and the whole grid",
    "calibration": "The level, coverage and power of the default analyses, on simulated animals",
    "chains": "The second paper: ML against quasi-likelihood",
    "turns": "The larvae's turns as a Markov chain",
    "study": "Your study",
}
CLAIMS = {
    "differs": "Claims that differ from our results",
    "undecided": "Claims that simulation leaves undecided",
    "matches": "Claims that match our results",
    "cannot be checked": "Claims that cannot be checked",
}
COLUMNS = {"item": "where", "published": "the paper", "reproduced": "here", "tolerance": "rule"}
COLUMNS |= {"verdict": "verdict", "reason": "remarks"}
rows = read_written(ledger, text=[*COLUMNS, "table", "finding"])
papers = dict(list(rows.groupby("paper", sort=False)))


def findings(part):
    """The cells of a table share one sentence."""
    return list(part.finding.dropna().unique())


def detail(part, caption, *hidden):
    shown = part[list(COLUMNS)].drop(columns=list(hidden)).dropna(axis="columns", how="all")
    page.show(shown.rename(columns=COLUMNS), caption, folded=True)


page.heading("The two papers, checked", 1)
for paper, part in papers.items():
    main = part[part.leads > 0].sort_values("leads", kind="stable")
    lacking = main.finding.isna() & (main.verdict == "cannot be checked")
    caveat = ["This run is too small, or leaves out too much, to judge all its main claims."]
    page.answer(" ".join([f"{paper}.", *findings(main), *caveat * bool(lacking.any())]))

# %%
for paper, part in papers.items():
    page.heading(paper)
    further = part[part.leads == 0]
    differs = further.verdict == "differs"
    page.bullets(findings(further[differs]) + findings(further[~differs]))
    for verdict, title in CLAIMS.items():
        if len(chosen := part[part.table.isna() & (part.verdict == verdict)]):
            detail(chosen, title, "verdict")
    for table, cells in part.groupby("table"):
        detail(cells, f"{table}, cell by cell")

# %%
page.heading("The reports")
page.links({path.name: ABOUT.get(path.stem, path.stem) for path in map(Path, reports)})

# %%
page.heading("How the verdicts are reached")
page.bullets(
    [
        "Code computes every verdict, and the sentences above follow from the verdicts.",
        "A printed number matches if our value, rounded or cut short, gives it. One that is "
        "computed from other printed numbers matches if any values that print as those do give it.",
        "A claim in words is restated as a rule. That rule is our reading, and the figures are "
        "given so that you can apply another. A P-P gap is the largest distance of a P-P curve "
        "from the diagonal.",
        f"A verdict from simulation must be {STANDARD_ERRORS:g} Monte Carlo standard errors clear "
        "of its limit. Until it is, the replicates of the cell that it hangs on are doubled. If "
        f"{MOST_REPLICATES:,} do not settle it, it is undecided. The seed is {seed}.",
    ]
)
