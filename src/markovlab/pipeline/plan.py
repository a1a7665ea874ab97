"""What a run is about to do, in the words of those who collected the data."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markovlab.core.errors import listing
from markovlab.pipeline.sources import files_and_sheet
from markovlab.pipeline.studies import hypotheses

WIDTH = 100
# By rule: what its jobs do, and how long they usually take beside each other. The first estimate
# of the time left rests on that. Any other job is called after its log.
JOBS = {
    "compile": ("compiling the models", 4),
    "download": ("downloading the larvae's tracks", 2),
    "archive": ("writing the archive", 1),
    "study_prepare": ("reading the data", 1),
    "study_model": ("fitting and testing {model}", 12),
    "study_design": ("testing the design under {model}", 4),
    "study_choice": ("ranking the models", 8),
    "study_figures": ("drawing {model}", 3),
    "study_report": ("writing the report", 0.5),
}
USUAL_SIZE = 4
ASPECTS = {
    "all": "any way",
    "transitions": "how they switch between states",
    "emissions": "what they do in each state",
    "stationary": "the share of time in each state",
    "dwell": "how long they stay in a state",
    "spread": "how much the animals vary",
}


def describe(rule: str, wildcards: Mapping[str, str], name: str) -> tuple[str, float]:
    """A job's title and size. `name` is such as "larvae.tables"."""
    title, size = JOBS.get(rule, (name.replace(".", " ", 1), USUAL_SIZE))
    return title.format(**wildcards), size


def of_study(study: dict[str, Any], due: Sequence[str], current: Sequence[str]) -> str:
    """The data, models and tests, and the titles of the jobs that are due and that are not."""
    rows = [("Study", study.get("title", "")), *_data(study)]
    rows += [("Model", f"{name}: {_model(spec)}") for name, spec in study["models"].items()]
    rows += _tests(study)
    return _table([*rows, ("Up to date", listing(current, 12)), ("To do", listing(due, 12))])


def of_stages(due: Sequence[str], current: Sequence[str]) -> str:
    """For the papers, whose jobs are too many to list. Each job is given by its stage."""
    counts = Counter(due), Counter(current)
    texts = [", ".join(f"{x} ({_some(n, 'step')})" for x, n in own.items()) for own in counts]
    return _table([("Up to date", texts[1]), ("To do", texts[0])])


def _data(study: dict[str, Any]) -> Iterator[tuple[str, str]]:
    files, sheet = files_and_sheet(study["data"])
    text, by = _some(len(files), "file"), study["groups"].get("by")
    if sheet is not None:
        text += f"; the sample sheet lists {_some(sheet['id'].nunique(), 'animal')}"
    yield "Data", text
    if "design" in study:
        yield "Design", study["design"]["formula"]
    elif by and sheet is not None and by in sheet:
        sizes = sheet.groupby(by)["id"].nunique()
        yield "Groups", f"by {by}: {listing((f'{x} ({n})' for x, n in sizes.items()), 10)}"
    elif by:
        yield "Groups", f"by {by}"


def _model(spec: dict[str, Any]) -> str:
    if "streams" in spec:
        return (
            f"{_some(spec['states'], 'hidden state')}, seen through {' and '.join(spec['streams'])}"
        )
    return f"a Markov chain of order {spec['order']} on {spec['stream']}"


def _tests(study: dict[str, Any]) -> Iterator[tuple[str, str]]:
    groups = study["groups"]
    if "design" in study:
        question = "whether each factor makes the animals differ"
    elif "control" in groups:
        question = "whether each group differs from its control"
    else:
        question = f"whether the {'groups' if groups.get('by') else 'animals'} differ"
    for name, spec in study["models"].items():
        named = [[x] if isinstance(x, str) else x for x in hypotheses(study, name)]
        aspects = "; in ".join(" or ".join(ASPECTS.get(x, x) for x in own) for own in named)
        asked = [f"{question} in {aspects}"]
        asked += [f"whether {term} has an effect" for term in spec.get("effects") or ()]
        yield "Tests", f"{name}: " * (len(study["models"]) > 1) + "; ".join(asked)


def _some(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _table(rows: Sequence[tuple[str, str]]) -> str:
    return "\n".join(
        textwrap.fill(text, WIDTH, initial_indent=f"{label + ':':12}", subsequent_indent=" " * 12)
        for label, text in rows
        if text
    )
