"""The headline chart: how many times as fast as each peer the engine is."""

import math
from collections.abc import Mapping
from xml.sax.saxutils import escape

LEFT, WIDTH, BAR, GAP, TOP = 150, 520, 14, 12, 58
COLOURS = ["#d9622b", "#2b7bba", "#3a9a5c", "#8a63b8"]


def svg(title: str, gains: Mapping[str, Mapping[str, float]]) -> str:
    """Draws gains[pipeline][peer] on a logarithmic axis, with bars that start at 1x."""
    peers = list(next(iter(gains.values())))
    values = [gain for row in gains.values() for gain in row.values()]
    low, high = math.floor(math.log2(min(1, *values))), math.ceil(math.log2(max(2, *values)))
    bottom = TOP + len(gains) * (len(peers) * BAR + GAP)

    def x(gain: float) -> float:
        return round(LEFT + WIDTH * (math.log2(gain) - low) / (high - low), 1)

    parts = [_text(10, 20, title, 'font-size="15" font-weight="bold"')]
    for i, peer in enumerate(peers):
        parts += [_bar(LEFT + 150 * i, 32, 12, i), _text(LEFT + 150 * i + 17, 42, peer)]
    for tick in (2.0**n for n in range(low, high + 1)):
        parts.append(f'<path d="M{x(tick)} {TOP - 4}V{bottom}" stroke="#ddd"/>')
        parts.append(_text(x(tick), bottom + 14, f"{tick:g}x", 'text-anchor="middle"'))
    y = TOP
    for pipeline, row in gains.items():
        parts.append(_text(LEFT - 8, y + len(peers) * BAR / 2 + 3, pipeline, 'text-anchor="end"'))
        for i, gain in enumerate(row.values()):
            start, end = sorted((x(1), x(gain)))
            parts += [_bar(start, y, end - start, i), _text(end + 4, y + 10, f"{gain:.1f}x")]
            y += BAR
        y += GAP
    size = f'width="{LEFT + WIDTH + 50}" height="{bottom + 24}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def _bar(x: float, y: float, width: float, colour: int) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="12" fill="{COLOURS[colour]}"/>'


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="#222" {more}>{escape(text)}</text>'
