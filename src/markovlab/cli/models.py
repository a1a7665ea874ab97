"""From a command's options to its hidden Markov model."""

import re
from collections.abc import Iterable
from typing import Any

import click

from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.formulas import parse
from markovlab.hmm.families import Binomial, Family, MultivariateNormal
from markovlab.hmm.families.circular import Circular
from markovlab.hmm.model import HMM
from markovlab.io.store.models import build_hmm, family_class
from markovlab.study.columns import sparse_columns

Options = dict[str, Any]
FROM_POSITIONS = {"step": "gamma", "speed": "gamma", "angle": "vonmises"}
# The options of an HMM, which a chain refuses.
HIDDEN = (
    "states", "family", "shared", "fix", "degrees", "transitions", "formula", "random", "initial",
    "trials", "columns", "covariance", "dwell", "forbidden", "known",
)  # fmt: skip


def hmm_of(options: Options, columns: list[str], from_positions: bool) -> HMM:
    if given := [name for name in ("missing", "mixture") if options.get(name)]:
        raise click.UsageError(f"--{given[0]} is for chains: give --order.")
    joint = {",".join(own): own for own in joint_columns(options)}
    alone, names = _alone(options, columns), _families(options)
    names = names or [family_class(FROM_POSITIONS.get(x, "normal")) for x in alone]
    if len(names) != len(alone):
        raise click.UsageError(f"Give one --family for each of: {listing(alone) or 'no column'}.")
    classes = dict(zip(alone, names, strict=True)) | dict.fromkeys(joint, MultivariateNormal)
    specs: Options = {
        stream: {"family": kind.__name__, "shared": [], "fixed": {}, "formulas": {}}
        for stream, kind in classes.items()
    }
    if options["covariance"] and not joint:
        raise click.UsageError("--covariance is for jointly normal --columns.")
    for stream, own in joint.items():
        specs[stream] |= {"columns": own, "covariance": options["covariance"] or "full"}
    counted, trials = [x for x in classes if classes[x] is Binomial], _trials(options)
    if len(trials) != len(counted):
        raise click.UsageError("Give one --trials for each --family binomial.")
    for stream, count in zip(counted, trials, strict=True):
        specs[stream]["trials"] = count
    kinds = {x: Binomial(1) if x in counted else kind() for x, kind in classes.items()}
    _constrain(specs, kinds, options)
    angles = [stream for stream, kind in kinds.items() if isinstance(kind, Circular)]
    if from_positions and (lengths := set(angles) - {"angle"}):
        raise click.UsageError(
            f"A {lengths.pop()} is no angle. Give each --family in the order of --value."
        )
    if options["degrees"]:
        if not angles or from_positions:
            raise click.UsageError("--degrees is for a column of angles with a circular family.")
        for stream in angles:
            specs[stream]["degrees"] = True
    random = one_or_list(options["random"], "auto")
    return build_hmm(
        specs,
        states=options.get("states") or 2,
        transitions=options["transitions"],
        random=None if random in ("none", "None") else random,
        initial=_initial(options["initial"] or "auto"),
        dwell=options["dwell"],
        forbidden=[_move(text) for text in options.get("forbidden", ())],
        known=_known(options),
    )


def _constrain(specs: Options, kinds: dict[str, Family], options: Options) -> None:
    """Adds what --formula, --shared and --fix say to the streams."""
    for text, formula in formulas_in(options):
        stream, name = _parameter(text, kinds)
        if specs[stream]["formulas"].setdefault(name, formula) != formula:
            raise click.UsageError(f"Give one --formula for {text}, with all its terms.")
    for text in options["shared"]:
        for stream, name in _to_share(text.strip(), kinds, specs):
            specs[stream]["shared"].append(name)
    for text in options["fix"]:
        stream, name = _parameter(text.partition("=")[0], kinds)
        specs[stream]["fixed"][name] = _numbers(text)


def joint_columns(options: Options) -> list[list[str]]:
    """Those of each --columns; or every --value, if the only family is multivariatenormal."""
    kinds = [family_class(name) for name in options.get("family", ())]
    if options.get("columns") or MultivariateNormal not in kinds:
        return [split([text]) for text in options.get("columns", ())]
    if len(kinds) > 1 or len(options["value"]) < 2:
        raise click.UsageError("Name the jointly normal columns, as in --columns surge,heave.")
    return [list(options["value"])]


def given_families(options: Options, columns: list[str]) -> dict[str, type[Family]]:
    """Of the columns that have a --family of their own."""
    return dict(zip(_alone(options, columns), _families(options), strict=False))


def _alone(options: Options, columns: list[str]) -> list[str]:
    joint = {name for own in joint_columns(options) for name in own}
    return [name for name in columns if name not in joint]


def _families(options: Options) -> list[type[Family]]:
    kinds = map(family_class, options.get("family", ()))
    return [kind for kind in kinds if kind is not MultivariateNormal]


def sparse_in(options: Options) -> list[str]:
    """The columns of --trials and --known."""
    trials = [count for count in _trials(options) if isinstance(count, str)]
    return [*trials, *sparse_columns({"known": _known(options)})]


def _trials(options: Options) -> list[int | str]:
    return [int(text) if text.isdecimal() else text for text in options.get("trials", ())]


def _known(options: Options) -> str | dict[str, list[str]] | None:
    column, _, names = (options.get("known") or "").partition("=")
    return {column.strip(): split([names])} if names else column.strip() or None


def _move(text: str) -> list[int]:
    if len(cells := split([text])) != 2 or not all(cell.isdecimal() for cell in cells):
        raise click.UsageError(f"--forbidden takes FROM,TO, such as 1,3, not {text!r}.")
    return [int(cell) for cell in cells]


def formulas_in(options: Options) -> list[tuple[str, str]]:
    """The parameter and the formula of each --formula."""
    found = []
    for text in options.get("formula", ()):
        name, tilde, terms = text.partition("~")
        if not (tilde and name.strip(" =")):
            raise click.UsageError(
                f'--formula takes NAME ~ TERMS, as in "step.mean ~ cover", not {text!r}.'
            )
        found.append((name.strip(" ="), f"~{terms}"))
    return found


def _parameter(text: str, kinds: dict[str, Family]) -> tuple[str, str]:
    """The stream and name of a parameter given as angle.mean, or as mean if that is clear."""
    known = {f"{s}.{p}": (s, p) for s, kind in kinds.items() for p in kind.settable()}
    found = [name for name, (_, p) in known.items() if text.strip() in (name, p)]
    if len(found) > 1:
        raise InputError(f"Which {text!r}? Write {' or '.join(found)}.")
    if not found:
        raise unknown(
            "parameter", text, known if len(kinds) > 1 else [p for _, p in known.values()]
        )
    return known[found[0]]


def _to_share(text: str, kinds: dict[str, Family], specs: Options) -> list[tuple[str, str]]:
    """Streams, with what they share: a parameter, its slope on a term, or all slopes on a term."""
    slopes = [
        (stream, term)
        for stream, spec in specs.items()
        for term in {x for formula in spec["formulas"].values() for x in parse(formula).terms()}
        if text in (term, f"{stream}:{term}")
    ]
    if slopes:
        return slopes
    parameter, colon, term = text.partition(":")
    stream, name = _parameter(parameter, kinds)
    return [(stream, name + colon + term)]


def split(texts: Iterable[str]) -> list[str]:
    """A comma separates names, except inside a[1,2]."""
    return [name.strip() for text in texts for name in re.split(r",(?![^\[]*\])", text)]


def one_or_list(texts: tuple[str, ...], default: str) -> str | list[str]:
    """One name, or a list of several."""
    names = split(texts)
    return names if len(names) > 1 else (names or [default])[0]


def _initial(text: str) -> str | list[float]:
    try:
        return [float(cell) for cell in text.split(",")]
    except ValueError:
        return text


def _numbers(text: str) -> Any:
    """One number for all states, or one for each, where a blank leaves that state free."""
    cells = text.partition("=")[2].split(",")
    try:
        return (
            float(cells[0]) if len(cells) == 1 else [float(c) if c.strip() else None for c in cells]
        )
    except ValueError:
        raise click.UsageError(f"--fix takes NAME=NUMBER, such as sd=1, not {text!r}.") from None
