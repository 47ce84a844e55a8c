"""Prints tables as Markdown, a row at a time, and saves charts."""

from tools import folder


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def head(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def save(name: str, svg: str) -> None:
    path = folder("charts") / name
    path.write_text(svg)
    print(f"\nThe chart is {path}")
