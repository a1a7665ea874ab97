"""The table of a screen's lines, or of pairs of groups, with the detail of each."""

from typing import Any

import numpy as np
import pandas as pd

from markovlab.report import findings, page
from markovlab.report.page import Cell
from markovlab.report.results import ModelResults
from markovlab.report.wording import in_what, number
from markovlab.study.levels import percent

ORDER = {"average": 0, "stationary": 1, "dwell": 2, "common": 3, "emissions": 4, "transitions": 5}
MOST_QUANTITIES = 4  # columns of the table


def table(model: ModelResults) -> None:
    """A row for each pair, the clearest first."""
    keys, sizes = model.key_quantities(MOST_QUANTITIES), model.groups.set_index("group")["animals"]
    rows = model.pair_tests
    hypotheses = list(rows["hypothesis"][~rows["void"]].unique())
    tests = {(x.a, x.b, x.hypothesis): x for x in rows.itertuples()}
    several = not model.controlled or model.pairs["a"].nunique() > 1

    def row(pair: Any) -> tuple[list[Cell], list]:
        own = model.sizes_by_pair[pair.a, pair.b]
        changes = {x.parameter: _change(x, model) for x in own.itertuples()}
        cells = [Cell(pair.b, strong=pair.hit), *[Cell(pair.a)] * several]
        cells += [Cell(str(sizes[pair.b]), sizes[pair.b]), Cell(_verdict(model, pair))]
        cells += [_pvalue(tests[pair.a, pair.b, x]) for x in hypotheses]
        with page.collected() as detail:
            differences(model, pair)
        return [*cells, *(changes.get(key, Cell("")) for key in keys)], detail

    columns = ["Line", "Control"] if model.controlled else ["Group", "Against"]
    columns = [*columns[: 1 + several], "Animals", "Result"]
    columns += [f"Adjusted p, {in_what(hypothesis)}" for hypothesis in hypotheses]
    page.sortable(
        [*columns, *(model.labels[key].words for key in keys)],
        map(row, model.pairs.itertuples()),
        f"The p-values allow for the {len(model.pairs)} comparisons, and red marks what is then "
        "significant. Click a heading to sort, or a name for its estimates and intervals.",
    )


def _verdict(model: ModelResults, pair: Any) -> str:
    said = "no clear difference"
    if pair.hit:
        said = findings.in_brief(model, pair) or "differs"
    elif pair.few or np.isnan(pair.pvalue):
        said = "too few units to tell" if pair.few else "cannot be judged"
    return said + " (states do not correspond)" * pair.unlike


def _pvalue(test: Any) -> Cell:
    if test.void or np.isnan(test.pvalue):
        return Cell("")
    # Adjustment makes many p-values equal, so they are sorted by those that they came from.
    return Cell(page.pvalue(test.adjusted_pvalue), test.pvalue, test.hit)


def _change(row: Any, model: ModelResults) -> Cell:
    key = row.ratio if findings.has_ratio(row) else row.difference
    return Cell(findings.change(row, model.labels[row.parameter]), key, row.found)


def differences(model: ModelResults, pair: Any) -> None:
    """Every quantity that compares between two groups."""
    rows = model.sizes_by_pair[pair.a, pair.b]
    if rows.empty:
        return
    rows = rows.sort_values("kind", key=lambda kinds: kinds.map(ORDER), kind="stable")
    each = [(row, model.labels[row.parameter]) for row in rows.itertuples()]
    columns = {
        "": [str(label) for _, label in each],
        f"in {pair.a}": rows["estimate_a"].array,
        f"in {pair.b}": rows["estimate_b"].array,
        "change": [findings.change(*x) for x in each],
        f"{percent(model.level)} interval": [findings.span(*x) for x in each],
        "adjusted p": rows["adjusted_pvalue"].to_numpy(float),
    }
    page.show(
        pd.DataFrame(columns),
        f"{pair.b} against {pair.a}. Each p-value allows for all that its hypothesis tests; the "
        "intervals do not." + " What names a group's own state is left out." * pair.unlike,
        {"adjusted p": page.pvalue},
        folded=False,
    )


def interval(rows: pd.DataFrame) -> pd.Series:
    return (
        rows["lower"].map(number).astype("str") + " to " + rows["upper"].map(number).astype("str")
    )
