"""The ledger: the claims of data/published/claims.csv, each put to its check."""

from typing import Any

import pandas as pd

from markovlab.papers import chain_claims, larva_claims, size_claims
from markovlab.papers.findings import Evidence, Finding, Unavailable
from markovlab.papers.sequential import Margin

PAPERS = {"hmm": "Dannemann and Holzmann (2008)", "chains": "Mohammadpour et al. (2017)"}
CHECKS = vars(size_claims) | vars(larva_claims) | vars(chain_claims)


def judge(claims: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """A row for each claim and each cell of a table, with replicates added where they decide."""
    # Claims share cells, so all are judged again until none adds any, and all quote one result.
    while True:
        before = evidence.added
        rows = [
            _row(claim, finding)
            for claim in claims.fillna({"leads": 0}).fillna("").itertuples()
            for finding in _findings(claim, evidence)
        ]
        if evidence.added == before:
            return pd.DataFrame(rows)


def _findings(claim: Any, evidence: Evidence) -> list[Finding]:
    if not claim.check:
        return [Finding(None, "", "", claim.reason)]
    try:
        found = CHECKS[claim.check](evidence)
    except Unavailable as reason:
        return [Finding(None, "", "", str(reason))]
    if isinstance(found, list):
        return found
    if isinstance(found.matches, Margin) and evidence.extend(found.matches):
        return _findings(claim, evidence)
    return [found]


def _verdict(matches: bool | Margin | None) -> str:
    if isinstance(matches, Margin):
        return _verdict(bool(matches.errors > 0)) if matches.settled else "undecided"
    return {True: "matches", False: "differs", None: "cannot be checked"}[matches]


def _row(claim: Any, found: Finding) -> dict[str, Any]:
    verdict, item = _verdict(found.matches), ", ".join(filter(None, [claim.item, found.part]))
    published = found.published or claim.published
    # So that no difference or doubt is missing from the front page.
    against = f"“{published}” ({item}). We find: {found.reproduced}."
    sentences = {
        "differs": found.objection or f"Our results differ from {against}",
        "undecided": f"Simulation leaves undecided {against}",
    }
    return {
        "paper": PAPERS[claim.paper],
        "item": item,
        "published": published,
        "reproduced": found.reproduced,
        "tolerance": found.tolerance,
        "verdict": verdict,
        "reason": found.reason,
        "table": claim.item if found.part else "",
        "finding": sentences.get(verdict, found.lesson),
        "leads": int(claim.leads),
    }
