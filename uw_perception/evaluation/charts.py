"""Line charts as SVG, so that reports and training need no plotting library."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from uw_perception.evaluation.html import Html, tag
from uw_perception.media.images import Array

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7b3fbf", "#8c564b", "#99a800")
WIDTH, HEIGHT = 570, 290
LEFT, RIGHT, TOP, BOTTOM = 52, 445, 30, 250
MAX_POINTS = 400

Series = Mapping[str, tuple[Sequence[float] | Array, Sequence[float] | Array]]


def chart(title: str, x_label: str, series: Series, *, top: float | None = None) -> Html:
    """Draw each named (x, y). A long series is thinned to the highest value of each stretch."""
    lines = {name: _thinned(np.array(x, float), np.array(y, float)) for name, (x, y) in series.items() if len(x)}
    x_ticks = _ticks(max((x.max() for x, _ in lines.values()), default=1))
    y_ticks = _ticks(top or max((y.max() for _, y in lines.values()), default=1))

    def across(x: float) -> float:
        return round(LEFT + x / x_ticks[-1] * (RIGHT - LEFT), 1)

    def down(y: float) -> float:
        return round(BOTTOM - y / y_ticks[-1] * (BOTTOM - TOP), 1)

    parts = [
        tag("rect", width=WIDTH, height=HEIGHT, fill="white"),
        tag("text", title, x=LEFT, y=17, font_weight="bold", font_size=13),
        tag("text", x_label, x=(LEFT + RIGHT) / 2, y=HEIGHT - 6, text_anchor="middle"),
    ]
    for tick in y_ticks:
        parts.append(tag("line", x1=LEFT, x2=RIGHT, y1=down(tick), y2=down(tick), stroke="#dde5e8"))
        parts.append(tag("text", f"{tick:g}", x=LEFT - 6, y=down(tick) + 4, text_anchor="end"))
    parts += [tag("text", f"{tick:g}", x=across(tick), y=BOTTOM + 16, text_anchor="middle") for tick in x_ticks]
    for index, (name, (xs, ys)) in enumerate(lines.items()):
        colour = COLOURS[index % len(COLOURS)]
        points = " ".join(f"{across(x)},{down(y)}" for x, y in zip(xs, ys, strict=True))
        parts.append(tag("polyline", tag("title", name), points=points, fill="none", stroke=colour, stroke_width=1.7))
        if len(xs) == 1:
            parts.append(tag("circle", cx=across(xs[0]), cy=down(ys[0]), r=3, fill=colour))
        parts.append(tag("text", name, x=RIGHT + 10, y=TOP + 8 + 16 * index, fill=colour, font_weight="bold"))
    return tag(
        "svg",
        *parts,
        width=WIDTH,
        height=HEIGHT,
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        font_family="sans-serif",
        font_size=11,
    )


def sheet(charts: Sequence[Html]) -> Html:
    """Charts side by side, as a file of its own."""
    placed = (tag("g", one, transform=f"translate({index * WIDTH})") for index, one in enumerate(charts))
    return tag("svg", *placed, xmlns="http://www.w3.org/2000/svg", width=WIDTH * len(charts), height=HEIGHT)


def _ticks(largest: float) -> list[float]:
    largest = largest if largest > 0 else 1
    power = 10 ** math.floor(math.log10(largest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= largest)
    return [step * count for count in range(math.ceil(largest / step - 1e-9) + 1)]


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    starts = np.arange(0, len(x), -(-len(x) // MAX_POINTS))
    return x[starts], np.maximum.reduceat(y, starts)
