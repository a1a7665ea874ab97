"""W3: one normal series of a million rows."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np

from benchmarks.accuracy import require, require_close
from benchmarks.models import normal, sticky
from benchmarks.report import duration
from benchmarks.timing import Timed, fastest, once, row, skipped
from markovlab.hmm.law import HMMLaw

ROWS = 10**6
PEERS = ("hmmlearn", "dynamax")
# Pass: our method, and how far a peer may be from it. dynamax floors probabilities at 1e-15.
PASSES = {
    "log-likelihood": ("loglik", 1e-4),
    "posteriors": ("state_probabilities", 1e-7),
    "Viterbi": ("decode", 0),
}
EM_TOLERANCE = 1e-3


def passes() -> list[dict]:
    rows = [skipped("W3: passes", name) for name in PEERS if not find_spec(name)]
    modules = {n: import_module(f"benchmarks.peers.with_{n}") for n in PEERS if find_spec(n)}
    for states in (2, 4, 8):
        law = normal(states)
        y = law.simulate(ROWS, rng=states)
        peers = {name: module.passes(law, y) for name, module in modules.items()}
        rows += compare_passes(f"W3, {states} states", law, y, peers, viterbi=3)
    return rows


def compare_passes(
    workload: str, law: HMMLaw, data: object, peers: dict[str, dict], viterbi: float = 2
) -> list[dict]:
    """The target is twice the faster peer's speed, and `viterbi` times for the path."""
    rows = []
    for name, (method, tolerance) in PASSES.items():
        ours = fastest(lambda method=method: getattr(law, method)(data), 0.2)
        found = np.concatenate(ours.result) if isinstance(ours.result, list) else ours.result
        timed = {peer: fastest(works[name], 0.2) for peer, works in peers.items()}
        for peer, theirs in timed.items():
            require_close(f"{workload}, {name} of {peer}", found, theirs.result, tolerance)
        target = viterbi if name == "Viterbi" else 2
        rows.append(_against_fastest(f"{workload}: {name}", ours, timed, target))
    return rows


def fits(states: int) -> list[dict]:
    workload = f"W3, {states} states"
    if not find_spec("hmmlearn"):  # dynamax has no stopping rule, and borrows its count of steps
        return [skipped(f"{workload}: fits", "hmmlearn")]
    from benchmarks.peers.with_hmmlearn import at, values

    truth = normal(states)
    model, y = truth.model, truth.simulate(ROWS, rng=states)
    start = model.at(sticky(states, 0.8), mean=truth.emissions["mean"] + 0.5, sd=1.5)
    single, default = fastest(lambda: model.fit(y, start=start)), once(lambda: model.fit(y))
    require_close("the default fit", default.result.loglik, single.result.loglik, 1e-4)

    em = once(lambda: at(start)(params="tmc", tol=EM_TOLERANCE).fit(y[:, None]))
    short = single.result.loglik - model.at(**values(em.result)).loglik(y)
    require(-1e-4 < short < 0.01, f"hmmlearn's maximum is {short:.3g} below ours")
    timed, steps, rows = {"hmmlearn": em}, em.result.monitor_.iter, []
    if find_spec("dynamax"):
        from benchmarks.peers.with_dynamax import em_step

        timed["dynamax"] = fastest(em_step(start, y)).times(steps)
        after_one = at(start)(params="tmc").set_params(n_iter=1).fit(y[:, None])
        for name, value in values(after_one).items():
            require_close(f"EM's {name}", value, timed["dynamax"].result[name], 1e-7)
    else:
        rows.append(skipped(f"{workload}: fits", "dynamax"))
    return [
        _against_fastest(f"{workload}: fit from one start", single, timed, 5, f"{steps} EM steps"),
        _against_fastest(f"{workload}: default fit", default, timed, 1, "peers from one start"),
        *rows,
    ]


def _against_fastest(workload: str, ours: Timed, peers: dict, target: float, *notes: str) -> dict:
    if not peers:
        return row(workload, ours)
    best, *others = sorted(peers, key=lambda name: peers[name].seconds)
    slower = [f"{name} {duration(peers[name].seconds)}" for name in others]
    return row(workload, ours, best, peers[best], target, "; ".join([*slower, *notes]))
