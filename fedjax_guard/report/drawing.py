"""What all figures share. Draw and save them inside `style()`, which keeps text as text."""

import contextlib
import warnings
from collections.abc import Iterator

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from fedjax_guard.errors import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#555555", "#D55E00", "#E69F00", "#CC79A7", "#0072B2", "#009E73")


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Sets Matplotlib up for the report, and puts it back afterwards."""
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has fonts of its own
        mpl.rcdefaults()
        mpl.rcParams.update(
            {
                "text.parse_math": False,
                "font.size": 8,
                "axes.titlesize": 9,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "legend.frameon": False,
                "svg.fonttype": "none",
                "svg.hashsalt": "fedjax_guard",
                "pdf.fonttype": 42,
            }
        )
        yield


def panel_grid(
    rows: int, columns: int, width: float, height: float, share_y: str = "none"
) -> tuple[Figure, np.ndarray]:
    """Makes a figure with a grid of panels, each of the given size in inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, sharey=share_y)  # type: ignore[call-overload]


def logarithmic(axes: Axes) -> None:
    """Makes the vertical axis logarithmic, if what is drawn spans a wide range."""
    low, high = axes.dataLim.minposy, axes.dataLim.ymax
    if high > 20 * low:  # over a narrower range, a linear axis has more ticks to read
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_locator(NullLocator())


def legend(axes: Axes) -> None:
    """Lists what has a label, even one such as `_x`, which Matplotlib would hide."""
    drawn = (*axes.lines, *axes.patches)
    labelled = [each for each in drawn if not str(each.get_label()).startswith("_child")]
    axes.legend(labelled, [str(each.get_label()) for each in labelled], fontsize=7)


def short(text: str, most: int = 32) -> str:
    """Makes text fit to be a label."""
    return printable(text if len(text) <= most else f"{text[: most - 1]}…")
