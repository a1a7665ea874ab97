"""An ethogram: a row for each animal, coloured by its state at each time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from markovlab.plots import scales, style

MOST_TIMES = 1500  # columns of the image: longer records are sampled evenly
SHOWN = 0.98  # of the data: a few long records must not squeeze all the others
TALLEST = 6.0  # inches, unless the groups' names need more


def ethogram(rows: pd.DataFrame, names: Sequence[str], time: scales.RowTime) -> Figure:
    """`rows` has `group`, `id`, `place` (in rows from its animal's start) and `state` (from 0).

    The groups keep their order. Within each, the animals are sorted by their mean state.
    """
    last = int(rows["place"].max())
    if 1.5 * (usual := int(rows["place"].quantile(SHOWN))) < last:
        last = int(1.05 * usual)
    beyond = f"; {(rows['place'] > last).mean():.1%} of the data come later" * bool(
        last < rows["place"].max()
    )
    rows = rows[rows["place"] <= last]
    group, groups = pd.factorize(rows["group"])
    animal, animals = pd.MultiIndex.from_arrays([group, rows["id"]]).factorize()
    owner = animals.get_level_values(0).to_numpy()
    order = np.lexsort([rows["state"].groupby(animal).mean(), owner])
    texts, pitch = scales.row_names(groups, 2.0)

    # Each group is a band of the same height if they are many, and else each animal is.
    sizes = np.bincount(owner)
    bands = np.maximum(sizes * min(0.11, TALLEST / len(animals)), pitch)
    bands = np.full(len(sizes), pitch) if len(sizes) > scales.MANY else bands
    step = last // MOST_TIMES + 1
    sampled = (rows["place"] % step == 0).to_numpy()
    grid = np.full((len(animals), last // step + 1), len(names))
    grid[animal[sampled], rows["place"][sampled] // step] = rows["state"][sampled]

    # One line of the image for each pixel of the print, so that no animal is drawn twice as thick.
    ends, firsts = bands.cumsum(), sizes.cumsum() - sizes
    y = (np.arange(int(ends[-1] * style.DPI)) + 0.5) / style.DPI
    band = ends.searchsorted(y).clip(max=len(bands) - 1)
    gap = np.minimum(0.05, 0.15 * bands)[band]
    depth = (y - (ends - bands)[band] - gap / 2) / (bands[band] - gap)
    lines = grid[order[firsts[band] + (depth.clip(0, 0.999999) * sizes[band]).astype(int)]]
    lines[(depth < 0) | (depth > 1)] = len(names)
    palette = to_rgba_array([*map(style.state_colour, range(1, len(names) + 1)), "white"])

    figure, ax = style.single(style.PAGE, ends[-1] + 0.85)
    extent = 0, grid.shape[1] * step * time.length, ends[-1], 0
    image = (255 * palette).astype(np.uint8)[lines]
    ax.imshow(image, extent=extent, aspect="auto", interpolation="none")
    ax.set_yticks(ends - bands / 2, texts, size=scales.name_size(len(texts)))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(f"Time ({time.unit}){beyond}")
    style.legend(figure, keys=style.state_keys(len(names), names))
    return figure
