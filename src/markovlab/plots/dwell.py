"""The figure that shows whether a model's stays last as long as the decoded bouts do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from markovlab.hmm.bouts import decoded_lengths, dwell_law, expected_lengths
from markovlab.plots import style
from markovlab.plots.checks import Fitted, decoder_of
from markovlab.plots.scales import ROWS, RowTime

MOST_BARS = 40


def dwell(
    fit: Fitted, data: Any = None, names: Sequence[str] | None = None, time: RowTime = ROWS
) -> Figure:
    """Each state's decoded bouts by length, under its fitted dwell law.

    Decoding misses short stays, and bouts that a series cuts off are left out. So the dashed line
    shows the bouts that are decoded from simulations of the fit. The bars should follow that line.

    Parameters
    ----------
    fit, data, names
        As for `checks.densities`. The law is that at the mean of any covariates, averaged over
        individuals who have their own.
    time : RowTime
        How long a row lasts, such as `RowTime(0.5, "s")`.

    Examples
    --------
    >>> import markovlab as ml
    >>> law = ml.HMM(2, ml.Poisson(), dwell="poisson").at([[0.9, 0.1], [0.2, 0.8]], rate=[1, 6])
    >>> dwell(law, law.simulate(500, rng=0)).axes[0].get_xlabel()
    'Length of a stay (rows)'
    """
    decoder = decoder_of(fit, data)
    observed = decoded_lengths(decoder)
    if not any(map(len, observed)):
        return style.message("No stay both begins and ends within a series.")
    expected = expected_lengths(decoder, np.random.default_rng(0))
    figure, axes = style.grid(
        decoder.states, 2 if decoder.states == 4 else min(decoder.states, 3), height=2.2
    )
    known = decoder.observations.known
    if names is None and known:
        names = [f"State {j + 1} ({name})" for j, name in enumerate(known.names)]
    names = style.state_names(decoder.states, names)
    for j, (ax, lengths, simulated) in enumerate(zip(axes, observed, expected, strict=True)):
        ax.set_title(f"{names[j]}: {len(lengths):,} stays", loc="left")
        ax.set(xlabel=f"Length of a stay ({time.unit})", ylabel="Probability")
        if len(lengths) == 0:
            continue
        longest = max(int(1.2 * np.quantile(lengths, 0.99)), 8)
        width = -(-longest // MOST_BARS)
        edges = np.arange(1, longest + width + 1, width)
        centres = (edges[:-1] + (width - 1) / 2) * time.length
        bars, line = (
            np.histogram(x, edges - 0.5)[0] / max(len(x), 1) for x in (lengths, simulated)
        )
        law = dwell_law(decoder.chain, j, edges[-1] - 1).reshape(-1, width).sum(axis=1)
        ax.stairs(bars, (edges - 0.5) * time.length, fill=True, color=style.BAND, label="Decoded")
        ax.plot(centres, law, ".-", color=style.state_colour(j + 1), label="Fitted law")
        if len(simulated):
            ax.plot(centres, line, "k--", lw=0.8, label="Decoded from simulations of the fit")
        ax.set_ylim(0, None)
        ax.locator_params("x", integer=time.length >= 1)
    style.legend(figure)
    return figure
