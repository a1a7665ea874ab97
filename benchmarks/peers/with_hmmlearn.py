"""hmmlearn, with its faster recursions and without its priors or its k-means start."""

from collections.abc import Callable

import numpy as np
from hmmlearn.hmm import GaussianHMM

from markovlab.hmm.law import HMMLaw


def at(law: HMMLaw) -> Callable[..., GaussianHMM]:
    """A maker of models at the law's values."""
    initial, transitions = law.stationary, law.transitions
    mean, sd = (law.emissions[[name]].to_numpy() for name in ("mean", "sd"))

    def make(**settings: object) -> GaussianHMM:
        model = GaussianHMM(
            len(mean), "diag", implementation="scaling", init_params="", covars_prior=0,
            n_iter=10_000, **settings,
        )  # fmt: skip
        model.startprob_, model.transmat_ = initial, transitions.copy()
        model.means_, model.covars_ = mean.copy(), sd**2
        return model

    return make


def passes(law: HMMLaw, y: np.ndarray, lengths: list[int] | None = None) -> dict[str, Callable]:
    model, column = at(law)(), y[:, None]
    return {
        "log-likelihood": lambda: model.score(column, lengths),
        "posteriors": lambda: model.predict_proba(column, lengths),
        "Viterbi": lambda: model.predict(column, lengths),
    }


def replicates(truth: HMMLaw, pairs: np.ndarray) -> list[list[GaussianHMM]]:
    """For each pair of series, the fits to the first, to the second and to both."""
    make, n = at(truth), pairs.shape[2]
    return [
        [
            make(params="tm", tol=1e-6).fit(y.reshape(-1, 1), [n] * (y.size // n))
            for y in (*pair, pair)
        ]
        for pair in pairs
    ]


def values(model: GaussianHMM) -> dict[str, np.ndarray]:
    """As `HMM.at` takes them."""
    sd = np.sqrt(model.covars_.ravel())
    return {"transitions": model.transmat_, "mean": model.means_.ravel(), "sd": sd}
