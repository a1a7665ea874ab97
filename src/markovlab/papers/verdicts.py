"""The ledger: the claims of data/published/claims.csv, each put to its check."""

import pandas as pd

from markovlab.papers import chain_claims, larva_claims, size_claims
from markovlab.papers.findings import Evidence, Finding, Unavailable

PAPERS = {"hmm": "Dannemann and Holzmann (2008)", "chains": "Mohammadpour et al. (2017)"}
VERDICTS = {True: "matches", False: "differs", None: "cannot be checked"}


def judge(claims: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """A row for each claim and each cell of a table."""
    checks = vars(size_claims) | vars(larva_claims) | vars(chain_claims)
    rows = []
    for claim in claims.fillna("").itertuples():
        try:
            if not claim.check:
                raise Unavailable(claim.reason)
            found = checks[claim.check](evidence)
        except Unavailable as reason:
            found = Finding(None, "", "", str(reason))
        rows += [
            {
                "paper": PAPERS[claim.paper],
                "item": ", ".join(filter(None, [claim.item, finding.part])),
                "published": finding.published or claim.published,
                "reproduced": finding.reproduced,
                "tolerance": finding.tolerance,
                "verdict": VERDICTS[finding.matches],
                "reason": finding.reason,
            }
            for finding in (found if isinstance(found, list) else [found])
        ]
    return pd.DataFrame(rows)
