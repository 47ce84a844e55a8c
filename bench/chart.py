"""Draws charts as SVG."""

import math
from dataclasses import dataclass

WIDTH, LEFT, TOP, PANEL, GAP, BAR = 760, 56, 72, 130, 44, 14
COLOURS = ("#d55e00", "#888888", "#0072b2")
BAR_COLOURS = ("#0072b2", "#d55e00", "#e69f00", "#888888")


@dataclass(frozen=True)
class Panel:
    """Its scale is logarithmic, and a value below the lowest power of ten is drawn on it."""

    title: str
    powers: range
    series: dict[str, list[float]]


def _text(at: float, down: float, words: str, style: str = "") -> str:
    return f'<text x="{at}" y="{down}" {style}>{words}</text>'


def _legend(colours: dict[str, str], left: int) -> list[str]:
    return [
        _text(left + 110 * index, 18, f"━ {name}", f'fill="{colour}" font-weight="bold"')
        for index, (name, colour) in enumerate(colours.items())
    ]


def _svg(parts: list[str], height: int) -> str:
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {font}>'
    return "\n".join([head, f'<rect width="{WIDTH}" height="{height}" fill="white"/>', *parts, "</svg>\n"])


def lines(panels: list[Panel], marks: dict[str, int], length: int) -> str:
    """Panels above each other. Each series has a value for each of `length` seconds. `marks` names some of those."""
    height = TOP + len(panels) * (PANEL + GAP) - 10

    def x(second: float) -> float:
        return round(LEFT + (WIDTH - LEFT - 16) * second / length, 1)

    parts = _legend(dict(zip(panels[0].series, COLOURS, strict=True)), LEFT)
    for name, second in marks.items():
        parts.append(f'<path d="M{x(second)} 30V{height - 34}" stroke="#ccc" stroke-dasharray="3"/>')
        parts.append(_text(x(second) + 4, 42, name, 'fill="#555"'))
    for index, panel in enumerate(panels):
        top, low, high = TOP + index * (PANEL + GAP), panel.powers[0], panel.powers[-1]

        def y(value: float, top: int = top, low: int = low, high: int = high) -> float:
            return round(top + PANEL * (high - math.log10(max(value, 10.0**low))) / (high - low), 1)

        parts.append(_text(LEFT, top - 8, panel.title, 'font-weight="bold"'))
        for value in (10.0**power for power in panel.powers):
            parts.append(f'<path d="M{LEFT} {y(value)}H{x(length)}" stroke="#e4e4e4"/>')
            parts.append(_text(LEFT - 6, y(value) + 4, f"{value:,g}", 'text-anchor="end"'))
        for values, colour in zip(panel.series.values(), COLOURS, strict=True):
            points = " ".join(f"{x(second + 0.5)},{y(value)}" for second, value in enumerate(values))
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
    parts += [_text(x(second), height - 16, f"{second} s", 'text-anchor="middle"') for second in range(0, length, 10)]
    return _svg(parts, height)


def bars(title: str, groups: dict[str, dict[str, float]]) -> str:
    """Groups of bars, in two columns. The longest of each fills the column, and the first series stands out."""
    names = dict.fromkeys(name for values in groups.values() for name in values)
    colours = dict(zip(names, BAR_COLOURS, strict=False))
    step, column = 30 + BAR * len(names), WIDTH // 2
    parts = [*_legend(colours, 16), _text(16, 38, title, 'fill="#555"')]
    for index, (group, values) in enumerate(groups.items()):
        left, top = 16 + column * (index % 2), TOP + step * (index // 2)
        parts.append(_text(left, top - 6, group, 'font-weight="bold"'))
        for place, (name, value) in enumerate(values.items()):
            down, length = top + BAR * place, round((column - 76) * value / max(values.values()), 1)
            parts.append(f'<rect x="{left}" y="{down}" width="{length}" height="{BAR - 2}" fill="{colours[name]}"/>')
            parts.append(_text(round(left + length + 4, 1), down + BAR - 4, f"{value:,.0f}"))
    return _svg(parts, TOP + step * math.ceil(len(groups) / 2) - 16)
