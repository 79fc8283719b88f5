"""A sweep's heat maps and line plots.

Both are logarithmic in the distance from the ideal, which keeps 96% and 99.5% apart beside 10%.
"""

import itertools
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import FuncNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, NullLocator

from fedjax_guard.report.drawing import COLOURS, panel_grid, short
from fedjax_guard.report.sweep.measures import Measure
from fedjax_guard.report.sweep.panels import WORST_CASE, Panel
from fedjax_guard.workflow.sweeping.axes import label

MOST_PANELS, MOST_ROWS, MOST_COLUMNS, MOST_LINES = 16, 40, 24, 18
_MOST_SQUARES = 1200
_FLOOR = 0.002  # below this the scale turns linear, so that a perfect score has a place on it
_HARM_TICKS = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1])
_SHADES = "YlGnBu"  # ordered by lightness, so it reads in grey and to colour-blind eyes
_PAGE_INCHES = 14.9
_SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
_STROKES = ("o-", "s--", "^:")


def _stretch(harm: Any) -> Any:
    return np.arcsinh(harm / _FLOOR)


def _shrink(stretched: Any) -> Any:
    return np.sinh(stretched) * _FLOOR


def shade(measure: Measure, share: float) -> tuple[str, str]:
    """Gives the colour of a figure's square, darker if worse, and of text that reads on it."""
    depth = _stretch(measure.harm(share)) / _stretch(1)
    return to_hex(mpl.colormaps[_SHADES](depth)), "#ffffff" if depth > 0.6 else "#000000"


def maps_that_fit(panels: Sequence[Panel]) -> Sequence[Panel]:
    """Keeps as many of the first panels as one figure can show."""
    squares = len(panels[0].rows) * len(panels[0].columns)
    return panels[: np.clip(_MOST_SQUARES // squares, 1, MOST_PANELS)]


def heat_maps(measure: Measure, panels: Sequence[Panel]) -> Figure:
    """Draws each panel's means, with each defence's worst case set apart on the right."""
    rows = min(max(len(panel.rows) for panel in panels), MOST_ROWS)
    columns = min(max(len(panel.columns) for panel in panels), MOST_COLUMNS) + 1.2
    names = max(len(short(name, 60)) for panel in panels for name in panel.rows)
    width = 0.5 * columns + 0.065 * names + 0.4
    figure, places = _places(len(panels), max(width, 2.6), 0.3 * rows + 1.05)
    for panel, axes in zip(panels, places, strict=True):
        _heat_map(axes, measure, panel)

    figure.set_size_inches(max(figure.get_figwidth(), 4.5), figure.get_figheight() + 0.55)
    scale = ScalarMappable(FuncNorm((_stretch, _shrink), 0, 1), _SHADES)
    bar = figure.colorbar(
        scale,
        ax=places,
        location="bottom",
        shrink=min(1, 4.5 / figure.get_figwidth()),
        aspect=45,
        pad=0.03,
        label=f"{measure.title} (%)",
    )
    bar.set_ticks(list(_HARM_TICKS), labels=_percentages(measure.harm(_HARM_TICKS)))
    bar.minorticks_off()
    return figure


def line_plots(measure: Measure, panels: Sequence[Panel]) -> Figure:
    """Draws each defence's mean against the panels' flag, with a band over the seeds."""
    figure, places = _places(len(panels), 3.0 if len(panels) > 2 else 4.2, 2.7, share_y="all")
    defenses = dict.fromkeys(defense for panel in panels for defense in panel.rows)
    looks = dict(zip(defenses, itertools.product(_STROKES, COLOURS), strict=False))
    _harm_axis(places[0], measure)
    lines = {}
    for panel, axes in zip(panels, places, strict=True):
        for defense in filter(looks.get, panel.rows):
            values, cells = zip(*sorted(panel.rows[defense].items()), strict=True)
            shares, (stroke, colour) = np.array(list(map(measure.shares, cells))), looks[defense]
            (lines[defense],) = axes.plot(
                values, shares.mean(axis=1), stroke, color=colour, ms=3.5, lw=1.2, clip_on=False
            )
            axes.fill_between(values, shares.min(1), shares.max(1), color=colour, alpha=0.15, lw=0)
        _value_axis(axes, sorted(panel.columns))
        axes.set(title=_title(panel), xlabel=panel.across)
        axes.grid(axis="y", color="#e5e5e5", lw=0.6)
    low, high = places[0].get_ylim()
    places[0].set_ylim(max(low, 0), min(high, 1))
    figure.supylabel(f"{measure.title} (%)", size="medium")

    names = [short(defense, 60) for defense in lines]
    figure.set_size_inches(
        figure.get_figwidth() + 0.065 * max(map(len, names)) + 0.6,
        max(figure.get_figheight(), 0.18 * len(names)),
    )
    figure.legend(list(lines.values()), names, loc="outside right upper")
    return figure


def _heat_map(axes: Axes, measure: Measure, panel: Panel) -> None:
    rows = dict(itertools.islice(panel.with_worst_cases(measure).items(), MOST_ROWS))
    columns: dict[str, float] = {label(v): x for x, v in enumerate(panel.columns[:MOST_COLUMNS])}
    if len(columns) > 1:
        columns[WORST_CASE] = len(columns) + 0.2
    for y, row in enumerate(rows.values()):
        for heading in filter(row.__contains__, columns):
            x, mean = columns[heading], measure.mean(row[heading])
            fill, ink = shade(measure, mean)
            weight = "bold" if heading == WORST_CASE else "normal"
            square = Rectangle((x - 0.5, y - 0.5), 1, 1, fc=fill, ec="white", lw=1)
            number = axes.text(x, y, f"{100 * mean:.1f}", c=ink, weight=weight, ha="center")
            number.set(va="center", in_layout=False)
            axes.add_artist(square).set_in_layout(False)
    headings = [short(heading, 24) for heading in columns]
    axes.set_xticks(list(columns.values()), headings, **_SLANTED)
    axes.set_yticks(range(len(rows)), [short(defense, 60) for defense in rows])
    axes.set(xlim=(-0.5, max(columns.values()) + 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set(title=_title(panel), xlabel=panel.across * (panel.across != "attack"), frame_on=False)
    axes.tick_params(length=0)


def _places(
    count: int, width: float, height: float, share_y: str = "none"
) -> tuple[Figure, list[Axes]]:
    down = -(-count // max(int(_PAGE_INCHES / width), 1))
    figure, grid = panel_grid(down, -(-count // down), width, height, share_y)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, list(grid.flat[:count])


def _harm_axis(axes: Axes, measure: Measure) -> None:
    sign = -1 if measure.ideal else 1  # so that larger figures stay higher up
    axes.set_yscale(
        "function",
        functions=(
            lambda share: sign * _stretch(measure.harm(share)),
            lambda height: measure.harm(_shrink(sign * height)),
        ),
    )
    axes.yaxis.set_major_locator(_HarmLocator(measure))
    axes.yaxis.set_major_formatter(lambda share, _: _percentages([share])[0])


class _HarmLocator(MaxNLocator):
    """Puts ticks at round distances from the ideal, or evenly if few of those are in view."""

    def __init__(self, measure: Measure) -> None:
        super().__init__(5)
        self._ticks = np.sort(measure.harm(_HARM_TICKS))

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = self._ticks[(vmin <= self._ticks) & (self._ticks <= vmax)]
        return ticks if len(ticks) > 3 else super().tick_values(vmin, vmax)


def _value_axis(axes: Axes, values: Sequence[float]) -> None:
    if values[0] > 0 and values[-1] >= 30 * values[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    marked = values[:: -(-len(values) // 7)]
    axes.set_xticks(marked, [f"{value:g}" for value in marked])


def _percentages(shares: Any) -> list[str]:
    return [f"{100 * share:.5g}" for share in shares]


def _title(panel: Panel) -> str:
    return textwrap.fill(short(panel.title, 120), 36)
