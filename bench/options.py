"""The options of `make bench`, each for the benchmarks that it names."""

import argparse
import fnmatch
from collections.abc import Iterable
from dataclasses import dataclass


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


@dataclass(frozen=True)
class Options:
    set: str
    jobs: str
    peers: str
    files: int | None
    repeat: int
    score: bool
    photographs: int

    @staticmethod
    def declare(parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--set", default="check", help="photographs: check (default), tune, or a directory of large-*.jpg and so on"
        )
        add("--jobs", default="*", help="transforms, width: names or patterns, with commas between them")
        add("--peers", default="*", help="transforms: the same, of sharp, oximg, tuned and small")
        add("--files", type=_positive, help="transforms: at most this many sources for a job")
        add("--repeat", type=_positive, default=3, help="measurements of each source, or turns (default 3)")
        add("--no-score", dest="score", action="store_false", help="transforms: leave out picture quality")
        add("--photographs", type=_positive, default=5000, help="catalogue: its size (default 5000)")


def chosen(names: Iterable[str], patterns: str) -> list[str]:
    """The names that match any of the patterns, each of which must match one."""
    known, wanted = list(names), patterns.split(",")
    if unknown := [pattern for pattern in wanted if not fnmatch.filter(known, pattern)]:
        raise SystemExit(f"nothing is called '{unknown[0]}': choose from {', '.join(known)}")
    return [name for name in known if any(fnmatch.fnmatch(name, pattern) for pattern in wanted)]
