"""Measures coldgate beside its peers. `make bench BENCH="NAME... OPTION..."` runs it. See docs/performance.md."""

import argparse
import resource
import signal
from collections.abc import Callable

from busy import busy
from catalogue import catalogue
from gate import followers, hits, scale
from incident import incident
from options import Options
from page import page
from purge import hot_purge, purge
from stores import stores
from transforms import transforms
from width import width

BENCHMARKS: list[Callable[[Options], None]] = [
    transforms,
    width,
    catalogue,
    page,
    busy,
    hits,
    scale,
    followers,
    incident,
    stores,
    purge,
    hot_purge,
]


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(benchmarks)} (default: all)")
    Options.declare(parser)
    arguments = vars(parser.parse_intermixed_args())
    names = arguments.pop("names")
    if unknown := set(names) - set(benchmarks):
        parser.error(f"unknown benchmark {unknown.pop()}: choose from {', '.join(benchmarks)}")

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in names or benchmarks:
        print(f"\n## {benchmarks[name].__doc__}", flush=True)
        benchmarks[name](Options(**arguments))


if __name__ == "__main__":
    main()
