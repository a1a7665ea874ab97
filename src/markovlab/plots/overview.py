"""All the checks of a fitted HMM, as commands and studies draw them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from markovlab.hmm.decoding import Decoder
from markovlab.plots.checks import densities, residuals, series, tracks
from markovlab.plots.dwell import dwell
from markovlab.plots.scales import RowTime


def every(
    decoder: Decoder,
    rows: pd.DataFrame,
    labels: Mapping[str, str],
    tracked: bool,
    most: int = 12,
    names: Sequence[str] | None = None,
) -> Iterator[tuple[str, Figure]]:
    """Densities, residuals, bouts, and the decoded series or tracks, in the units of `rows`."""
    time = RowTime.of(rows)
    yield "densities", densities(decoder, labels=labels, names=names)
    yield "residuals", residuals(decoder, labels=labels, time=time)
    if decoder.states > 1:
        yield "dwell", dwell(decoder, names=names, time=time)
    owners = pd.Index(decoder.data.ids).get_indexer(rows["id"])  # a test leaves out the empty
    order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    decoded = rows.iloc[order].assign(state=decoder.path() + 1)
    if tracked:
        unit = "degrees" if rows.attrs.get("geographic") else rows.attrs.get("length", "")
        yield "tracks", tracks(decoded, most, unit, names)
    else:
        stream = decoder.observations.streams[0].column
        yield "series", series(decoded, stream, label=labels.get(stream), names=names)
