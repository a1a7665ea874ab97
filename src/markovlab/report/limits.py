"""What limits a study's answer, and what to do about each. Other notes stay with the details."""

from collections.abc import Iterable, Iterator
from itertools import count
from math import comb
from typing import NamedTuple

from markovlab.core.notes import UNLIKE
from markovlab.report.results import ModelResults
from markovlab.report.wording import for_a_config, joined, number
from markovlab.study.levels import percent

MOST_NAMED = 5
FEWER = "Fit fewer `states`, and compare the two models in one study."
# By the code of a fit's note: the limit's title, what it means for those groups, and the remedy.
OF_FITS = {
    "not_converged": (
        "A fit did not settle",
        "The estimates for {} may not be the best ones.",
        "Run again with another `seed`. If the answer changes, fit fewer `states`.",
    ),
    "one_start": (
        "A better fit may exist",
        "Only one of the starting points reached the best fit for {}.",
        "Run again with another `seed`, and see that the answer stays.",
    ),
    "empty_state": ("A state is almost never used", "Its estimates for {} mean little.", FEWER),
    "coinciding_states": (
        "Two states are almost the same",
        "Switches between them mean little for {}.",
        FEWER,
    ),
    "fewer_states": (
        "Fewer states would do",
        "One state less describes {} as well. The overall test allows for that, but the "
        "estimates of single states can differ by chance far more than their intervals say.",
        FEWER,
    ),
    "not_identified": (
        "Some parameters cannot be estimated",
        "The data of {} do not determine them, so they were not compared.",
        "Fit fewer `states` or covariates, or record for longer.",
    ),
    "long_stays": (
        "Some stays are too long to follow",
        "Their lengths are approximated for {}.",
        "Choose a longer `interval`.",
    ),
}
# Notes on a test that concern the likelihood ratio, and so only a p-value that comes from it.
OF_THE_RATIO = ("boundary", "no_ratio", "label_switching", "not_converged")
OF_THE_METHOD = ("followed", "shuffled")  # these limit nothing, and stand with the table of tests
SAID_ELSEWHERE = (UNLIKE, "few_individuals", "misfit", "unit", *OF_THE_METHOD)


class Limit(NamedTuple):
    title: str
    text: str
    advice: str = ""


def limits(model: ModelResults) -> list[Limit]:
    kinds = _states, _units, _misfit, _fits, _absent, _tests
    return [limit for kind in kinds for limit in kind(model)]


def _named(model: ModelResults, groups: Iterable[str]) -> str:
    if len(model.groups) == 1 == model.animals["group"].nunique():
        return "the animals"
    return joined(map(model.group_name, dict.fromkeys(groups)), MOST_NAMED)


def _states(model: ModelResults) -> Iterator[Limit]:
    if not model.unlike:
        return
    pairs = model.pairs[model.pairs["unlike"]]
    groups = model.astray or list(pairs["b"])
    other = pairs["a"][pairs["b"] == groups[0]].to_list() or [next(iter(model.fits))]

    def states(group: str) -> str:
        return joined(f"“{name}”" for name in model.fits.get(group, {}).get("names", ()))

    yield Limit(
        "The states do not correspond",
        f"The states mean something else in {_named(model, groups)}: "
        f"{model.group_name(groups[0])} has "
        f"{states(groups[0])}, and {model.group_name(other[0])} has {states(other[0])}. So their "
        "switching and stays are not compared.",
        "Report the averages, and the time in the common states, which mean the same in every "
        "group. To compare switching too, try a longer `interval` or one more state.",
    )


def _units(model: ModelResults) -> Iterator[Limit]:
    """Where no difference could be significant, however large."""
    pairs, needed = model.pairs, model.alpha / max(len(model.pairs), 1)
    overall = model.scoped("groups", "effect")
    overall = overall[overall["b"].isna() & (overall["least"] > model.alpha)]
    said = [text for code, text in model.design["notes"] if code == "few_individuals"]
    if len(few := pairs[pairs["few"] & ~pairs["hit"]]):
        who = (f"{model.group_name(x.b)} against {model.group_name(x.a)}" for x in few.itertuples())
        among = f", and among {len(pairs)} comparisons one needs {number(needed, 2)}"
        said.append(
            f"For {joined(who, MOST_NAMED)}, no p-value below {number(few['least'].min(), 2)} is "
            f"possible, however large the difference{among * (len(pairs) > 1)}."
        )
    elif len(overall):
        said.append(f"No p-value below {number(overall['least'].min(), 2)} is possible.")
    if said:
        paired = model.study["groups"].get("paired")
        least = next(n for n in count(2) if 2 / (2**n if paired else comb(2 * n, n)) <= needed)
        yield Limit(
            "The units are too few",
            " ".join(said),
            f"Significance at {percent(model.alpha)} takes at least {least} animals in each group, "
            "or dishes if whole dishes were treated. `markovlab power` estimates how many would "
            "give a good chance of it.",
        )


def _misfit(model: ModelResults) -> Iterator[Limit]:
    if groups := list(model.noted("misfit")):
        largest = model.groups["autocorrelation"][model.groups["group"].isin(groups)].max()
        yield Limit(
            "The model fits imperfectly",
            f"In {_named(model, groups)}, each row depends on the last more than the states "
            f"explain (the residuals correlate by up to {largest:.2f}). A test between animals "
            "allows for that, but a difference may be put down to the wrong quantity.",
            "Add a model with one more state, or try a longer `interval`, and see that the "
            "findings stay.",
        )


def _fits(model: ModelResults) -> Iterator[Limit]:
    for code, (title, text, advice) in OF_FITS.items():
        if groups := model.noted(code):
            yield Limit(title, text.format(_named(model, groups)), advice)
    failed = model.groups[~model.groups["group"].isin(model.fits)]
    if len(failed):
        text = f"It has no estimates for {_named(model, failed['group'])}. {failed['note'].iloc[0]}"
        yield Limit("The model could not be fitted", text, FEWER)


def _absent(model: ModelResults) -> Iterator[Limit]:
    """The animals and groups that the answer does not cover."""
    animals, groups = model.animals, model.groups["group"]
    if len(unused := animals[~animals["used"]]):
        lost = animals["group"][~animals["group"].isin(groups)]
        yield Limit(
            f"{len(unused)} of {len(animals)} animals gave no usable data",
            f"The fits and tests leave out {joined(unused['id'], MOST_NAMED)}. For the first: "
            f"{unused['note'].iloc[0]}"
            + f" No usable animal is left in {_named(model, lost)}."
            * bool(len(lost)),
            "Look at their files, or list them under `exclude`. The table of animals says why.",
        )
    idle = groups[~groups.isin(model.pairs["a"]) & ~groups.isin(model.pairs["b"])]
    if model.controlled and len(idle):
        yield Limit(
            "Not every group was tested",
            f"The list of lines and their controls does not name {_named(model, idle)}, so the "
            "report has estimates but no test.",
            "For a test, add each under `control`.",
        )
    if len(groups) > 2 and len(model.scoped("groups")) and model.pairs.empty:
        yield Limit(
            "No two groups were compared",
            f"The {len(groups)} groups make {comb(len(groups), 2):,} pairs, and allowing for them "
            "all would hide most differences.",
            "Name a `control` under `groups`, to test each line against its own. `pairs: true` "
            "tests every pair.",
        )


def _tests(model: ModelResults) -> Iterator[Limit]:
    """The other notes on the tests, such as how blocks were read: one of each kind."""
    notes = [
        (code, text)
        for row in model.tests.itertuples()
        for code, text in row.cautions
        if code not in OF_THE_RATIO
        or (row.calibration == "chi2" if code == "boundary" else not row.z >= 0)
    ]
    for code, text in dict(reversed([*notes, *map(tuple, model.design["notes"])])).items():
        said = code == "spare_states" and model.noted("fewer_states")
        if code not in SAID_ELSEWHERE and not said:
            title = "A test could not be made" if code == "no_maximum" else "On the tests"
            yield Limit(title, for_a_config(text), FEWER * (code == "no_maximum"))
