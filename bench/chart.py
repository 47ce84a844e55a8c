"""Draws series over time, in panels above each other, as SVG."""

import math
from dataclasses import dataclass

WIDTH, LEFT, TOP, PANEL, GAP = 760, 56, 72, 130, 44
COLOURS = ("#d55e00", "#888888", "#0072b2")


@dataclass(frozen=True)
class Panel:
    """Its scale is logarithmic, and a value below the lowest power of ten is drawn on it."""

    title: str
    powers: range
    series: dict[str, list[float]]


def draw(panels: list[Panel], marks: dict[str, int], length: int) -> str:
    """Each series has a value for each of `length` seconds. `marks` names some of those."""
    height = TOP + len(panels) * (PANEL + GAP) - 10

    def x(second: float) -> float:
        return round(LEFT + (WIDTH - LEFT - 16) * second / length, 1)

    def text(at: float, down: float, words: str, style: str = "") -> str:
        return f'<text x="{at}" y="{down}" {style}>{words}</text>'

    parts = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>']
    for index, (name, colour) in enumerate(zip(panels[0].series, COLOURS, strict=True)):
        parts.append(text(LEFT + 110 * index, 18, f"━ {name}", f'fill="{colour}" font-weight="bold"'))
    for name, second in marks.items():
        parts.append(f'<path d="M{x(second)} 30V{height - 34}" stroke="#ccc" stroke-dasharray="3"/>')
        parts.append(text(x(second) + 4, 42, name, 'fill="#555"'))
    for index, panel in enumerate(panels):
        top, low, high = TOP + index * (PANEL + GAP), panel.powers[0], panel.powers[-1]

        def y(value: float, top: int = top, low: int = low, high: int = high) -> float:
            return round(top + PANEL * (high - math.log10(max(value, 10.0**low))) / (high - low), 1)

        parts.append(text(LEFT, top - 8, panel.title, 'font-weight="bold"'))
        for value in (10.0**power for power in panel.powers):
            parts.append(f'<path d="M{LEFT} {y(value)}H{x(length)}" stroke="#e4e4e4"/>')
            parts.append(text(LEFT - 6, y(value) + 4, f"{value:,g}", 'text-anchor="end"'))
        for values, colour in zip(panel.series.values(), COLOURS, strict=True):
            points = " ".join(f"{x(second + 0.5)},{y(value)}" for second, value in enumerate(values))
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
    parts += [text(x(second), height - 16, f"{second} s", 'text-anchor="middle"') for second in range(0, length, 10)]
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {font}>'
    return "\n".join([head, *parts, "</svg>\n"])
