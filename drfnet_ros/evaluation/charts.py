"""Line charts as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from html import escape

COLOURS = ("#0b62c4", "#8a8a8a", "#d9730d", "#1a8a4a", "#a23bb5", "#b3261e")
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 406, 14, 234

Line = tuple[Sequence[float], Sequence[float | None]]


def chart(
    title: str,
    x_label: str,
    lines: Mapping[str, Line],
    ideal: Line | None = None,
    logarithmic: bool = False,
) -> str:
    """One colour for each line, in order. `ideal` is drawn dashed."""
    scale = (lambda value: math.log10(max(value, 1e-5))) if logarithmic else float
    series = [
        [(scale(x), scale(y)) for x, y in zip(*line, strict=True) if y is not None]
        for line in (*lines.values(), *([ideal] if ideal else []))
    ]
    if not any(series[: len(lines)]):
        return ""
    x_ticks, y_ticks = (
        _ticks([p[axis] for points in series for p in points], logarithmic) for axis in (0, 1)
    )

    def place(x: float, y: float) -> tuple[float, float]:
        across = (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0])
        up = (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])
        return round(_LEFT + across * (_RIGHT - _LEFT), 1), round(
            _BOTTOM - up * (_BOTTOM - _TOP), 1
        )

    def label(tick: float) -> str:
        return f"{10**tick if logarithmic else tick:.5f}".rstrip("0").rstrip(".")

    parts = []
    for tick in x_ticks:
        x, _ = place(tick, y_ticks[0])
        parts.append(f'<text x="{x}" y="{_BOTTOM + 16}" text-anchor="middle">{label(tick)}</text>')
    for tick in y_ticks:
        _, y = place(x_ticks[0], tick)
        parts.append(f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#e4e4e4"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{label(tick)}</text>')
    for number, points in enumerate(series):
        style = f'stroke="{COLOURS[number % len(COLOURS)]}" stroke-width="2"'
        style = style if number < len(lines) else 'stroke="#222" stroke-dasharray="4 4"'
        coordinates = " ".join("{},{}".format(*place(*point)) for point in points)
        parts.append(f'<polyline points="{coordinates}" fill="none" {style}/>')
    parts.append(
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="270" text-anchor="middle">{escape(x_label)}</text>'
    )
    return (
        f'<figure><figcaption>{escape(title)}</figcaption><svg viewBox="0 0 424 280" role="img"'
        f' aria-label="{escape(title)}">{"".join(parts)}</svg></figure>'
    )


def _ticks(values: list[float], whole: bool) -> list[float]:
    low, high = min(values), max(values)
    span = max(high - low, 1e-3)
    unit = 10 ** math.floor(math.log10(span / 6))
    step = 1 if whole else next(unit * k for k in (1, 2, 5, 10) if span / (unit * k) <= 6)
    first = math.floor(low / step)
    return [step * k for k in range(first, max(math.ceil(high / step), first + 1) + 1)]
