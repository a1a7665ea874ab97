"""One model's tests between the groups of a study and within them, and the sizes of differences."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from markovlab.comparison.covariates import covariate_test
from markovlab.comparison.differences import RATIOS
from markovlab.comparison.equivalence import Margin
from markovlab.comparison.result import Comparison
from markovlab.core.errors import FitError, InputError, located
from markovlab.core.random import stream
from markovlab.pipeline.steps.study.fit import Fits
from markovlab.study.fits import facts
from markovlab.study.levels import alpha_of
from markovlab.study.tests import (
    adjusted_within,
    compare_named,
    comparisons,
    findings,
    is_void,
    name_of,
    one_of_pairs,
    share_differences,
)

FACTS = ["statistic", "df", "z", "pvalue", "mc_error", "chi2_pvalue", "calibration", "method"]
TESTS = ["scope", "a", "b", "hypothesis", *FACTS, "failed", "note"]
PAIR = ["a", "b", "parameter"]
ESTIMATES = [*PAIR, "estimate_a", "estimate_b", "difference"]
DIFFERENCES = [*ESTIMATES, "se", "lower", "upper", "pvalue", *RATIOS]
FINDINGS = ["hypothesis", *ESTIMATES, "pvalue", "adjusted_pvalue"]
EQUIVALENCE = ["hypothesis", "a", "b", "parameter", "estimate_a", "difference", "lower", "upper"]
EQUIVALENCE += ["least", "most", "pvalue", "equivalent"]


class Question(NamedTuple):
    scope: str  # "groups", "pair", "within" or "effect"
    equal: Any  # a hypothesis, or a covariate
    groups: tuple[str, ...]


class Tests:
    """The `questions` that a config asks of one model. `settings` are `settings_of_tests`."""

    def __init__(self, fits: Fits, settings: dict[str, Any]) -> None:
        self.fits, self.settings, self.level = fits, settings, settings["level"]
        self.resampling = {key: settings[key] for key in ("calibration", "draws")}
        self.design = {key: settings[key] for key in ("paired", "nested") if key in settings}
        groups, control, effects = fits.groups, settings["control"], settings.get("effects", ())
        with located("study.groups.control" if control else "study.groups"):
            listed = comparisons(list(groups), control, settings.get("pairs"))
        listed = listed if settings["between"] else []
        self.pairs = sum(scope == "pair" for scope, _ in listed) or 1
        if settings["within_groups"] or (settings["between"] and len(groups) == 1 and not effects):
            listed += [("within", (x,)) for x, rows in groups.items() if rows["id"].nunique() > 1]
        self.questions = [
            Question(scope, equal, names)
            for equal in settings["hypotheses"]
            for scope, names in listed
            if scope != "within" or equal != "spread"  # one animal has no spread
        ]
        self.questions += [Question("effect", term, (x,)) for term in effects for x in groups]

    def answer(self, question: Question) -> dict:
        (scope, equal, names), fits = question, self.fits
        options, sources = self._options(question), fits.sources(*names)
        key = [scope, name_of(equal), *sources, len(names), options, self.resampling, self.design]
        compute = partial(self._outcome, question, **options)
        found = fits.kept.get(key, [fits.groups[name] for name in sources], compute)
        sides = dict(zip("ab", names, strict=False)) if len(names) <= 2 else {}
        return {"scope": scope, "hypothesis": name_of(equal), **sides, **found}

    def _options(self, question: Question) -> dict[str, Any]:
        """What else decides a test's result."""
        margin, equal = self.settings.get("margin"), question.equal
        first = equal == self.settings["hypotheses"][0]
        # The pairs are rounded up, so that one more line seldom changes the draws of the others.
        pairs = 1 << (self.pairs - 1).bit_length() if question.scope == "pair" else 0
        typical = [x for x in self.settings["hypotheses"] if x != "spread"]
        return {
            # Named quantities are the same under every hypothesis, and so are the free fits.
            "margin": margin if first or not isinstance(margin, dict) else None,
            "sizes": equal in ("spread", *typical[:1]),
            "pairs": pairs,
        }

    def _test(self, question: Question, pairs: int) -> Comparison:
        (scope, equal, names), fits = question, self.fits
        rng = stream(fits.seed, fits.name, name_of(equal), *names)
        options: dict[str, Any] = self.resampling | {"rng": rng}
        if scope == "effect":
            with located(f"study.models.{fits.name}.effects"):
                return covariate_test(fits.model, fits.groups[names[0]], term=equal, **options)
        samples = {
            name: fits.groups[name] if isinstance(fit := fits.of(name), InputError) else fit
            for name in names
        }
        test: Callable[..., Comparison] = compare_named
        if scope == "pair":
            test = partial(one_of_pairs, needed=alpha_of(self.level) / pairs)
        return test(fits.model, samples, equal=equal, **options, **self.design)

    def _outcome(self, question: Question, margin: Margin | None, sizes: bool, pairs: int) -> dict:
        _, equal, names = question
        try:
            test = self._test(question, pairs)
        except FitError as error:
            details = {"cautions": [("no_maximum", str(error))], "void": False, "least": 0.0}
            return {"note": str(error), "details": details}
        found = facts(test, [*FACTS, "failed"], test.cautions)
        found["details"] = {
            "cautions": [(note.code, note) for note in test.cautions],
            "void": len(names) > 1 and is_void(test, equal),
            "least": test.least_pvalue,
            "unlike": [names[j] for j in test.case.unlike],
        }
        if len(names) != 2:
            return found
        if sizes:
            gaps = test.differences(self.level, ratios=True)
            found["differences"] = gaps.reset_index().to_dict("records")
        adjusted = gaps["adjusted_pvalue"] if sizes else test.adjusted_pvalues()
        rows = adjusted.rename_axis("parameter").reset_index(name="adjusted_pvalue")
        found["tested"] = rows.assign(a=names[0], b=names[1]).to_dict("records")
        if margin:
            with located("The `margin`"):
                table = test.equivalence(margin, self.level).table
            found["alike"] = table.reset_index().to_dict("records")
        return found

    def tables(self, results: list[dict], shares: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """From the `answer` to each question, and the animals' shares of the common states."""

        def stacked(key: str, columns: list[str]) -> pd.DataFrame:
            rows = [{"hypothesis": r["hypothesis"], **x} for r in results for x in r.get(key, ())]
            return pd.DataFrame(rows, columns=columns)

        tests, adjust = pd.DataFrame(results, columns=TESTS), self.settings["adjust"]
        several = tests["scope"].isin(["pair", "effect"])
        adjusted = adjusted_within(tests, "pvalue", adjust).where(several)
        tests.insert(TESTS.index("pvalue") + 1, "adjusted_pvalue", adjusted)
        if "margin" in self.settings:
            each = ([x["pvalue"] for x in result.get("alike", ())] for result in results)
            tests["equivalence_pvalue"] = [max(pvalues, default=np.nan) for pvalues in each]
            tests["equivalence_pvalue"] = adjusted_within(tests, "equivalence_pvalue", adjust)
        gaps = stacked("differences", DIFFERENCES)
        tested = stacked("tested", ["hypothesis", *PAIR, "adjusted_pvalue"]).merge(gaps, on=PAIR)
        return {
            "tests": tests,
            "differences": pd.concat([gaps, *self._on_common_states(gaps, shares)])[DIFFERENCES],
            "tested": findings(tested, self.pairs)[FINDINGS],
            "equivalence": stacked("alike", EQUIVALENCE),
        }

    def _on_common_states(self, gaps: pd.DataFrame, shares: pd.DataFrame) -> list[pd.DataFrame]:
        """These depend on every group, so they are no part of what is kept of a pair's test."""
        if "streams" not in self.fits.spec or shares["state"].nunique() < 2:
            return []
        own, tables = dict(iter(shares.groupby("group"))), []
        for pair in gaps[["a", "b"]].drop_duplicates().to_numpy():
            groups = {name: self.fits.groups[name] for name in pair}
            both = pd.concat(own[name] for name in pair)
            tables.append(
                share_differences(self.fits.model, groups, both, self.level, **self.design)
            )
        return tables
