"""The width benchmark's pictures that are not photographs, as SVG."""

import math
import random

WORDS = (
    "cache origin worker request queue picture upstream header socket limit zone key stale miss the of a and".split()
)
INKS = ("#0969da", "#1a7f37", "#cf222e", "#8250df", "#bf8700", "#24292f")


def _svg(width: int, height: int, parts: list[str]) -> str:
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">{"".join(parts)}</svg>'


def screenshot() -> str:
    """A window with a menu, lines of text and a bar chart."""
    draw = random.Random(1)

    def text(x: int, y: int, words: int, ink: str) -> str:
        line = " ".join(draw.choices(WORDS, k=words))
        return f'<text x="{x}" y="{y}" font-family="sans-serif" font-size="16" fill="{ink}">{line}</text>'

    parts = ['<rect width="1920" height="1080" fill="#fff"/><rect width="300" height="1080" fill="#f6f8fa"/>']
    parts += ['<rect width="1920" height="56" fill="#24292f"/>', text(24, 34, 9, "#fff")]
    for y in range(100, 1060, 36):
        parts += [f'<circle cx="32" cy="{y - 6}" r="8" fill="{draw.choice(INKS)}"/>', text(52, y, 3, "#57606a")]
    parts += [text(340, y, draw.randint(6, 16), draw.choice(INKS[:1] + INKS[-1:] * 5)) for y in range(100, 1060, 24)]
    for x in range(1300, 1860, 28):
        height = draw.randint(40, 400)
        parts.append(f'<rect x="{x}" y="{520 - height}" width="20" height="{height}" rx="4" fill="{INKS[x % 3]}"/>')
    return _svg(1920, 1080, parts)


def graphic() -> str:
    """A logo: flat shapes and one gradient, on nothing."""
    parts = [
        '<linearGradient id="g" x2="1" y2="1"><stop stop-color="#54aeff"/><stop offset="1" stop-color="#8250df"/>',
        '</linearGradient><rect x="300" y="100" width="1000" height="1000" rx="220" fill="url(#g)"/>',
    ]
    for turn in range(12):
        place = f'cx="800" cy="340" rx="60" ry="190" transform="rotate({turn * 30} 800 600)"'
        parts.append(f'<ellipse {place} fill="{INKS[turn % 5]}" stroke="#fff" stroke-width="10"/>')
    return _svg(1600, 1200, parts)


def outline(width: int, height: int) -> str:
    """The shape that a photograph is cut to."""
    return _svg(width, height, ['<ellipse cx="50%" cy="50%" rx="45%" ry="42%"/>'])


def sticker(phase: float) -> str:
    """One frame of dots that circle a still disc, on nothing. `phase` runs from 0 to 1."""
    parts = ['<circle cx="240" cy="240" r="110" fill="#ffd33d" stroke="#24292f" stroke-width="8"/>']
    for index, ink in enumerate(INKS):
        angle = math.tau * (phase + index / len(INKS))
        place = f'cx="{240 + 180 * math.cos(angle):.1f}" cy="{240 + 180 * math.sin(angle):.1f}"'
        parts.append(f'<circle {place} r="{20 + 5 * index}" fill="{ink}"/>')
    return _svg(480, 480, parts)
