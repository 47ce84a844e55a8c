"""Tries to break nginx with the module in it. `make soak SOAK="OPTION..."` runs it. See docs/testing.md."""

import argparse
import asyncio
import resource
import signal

from cap import cap
from endurance import endure
from report import head, row


def main() -> None:
    parser = argparse.ArgumentParser("make soak", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--short", action="store_true", help="four rounds of 10 s, in place of twenty of a minute")
    choice.add_argument("--cap", action="store_true", help="a flood of huge sources, within two cores and 512 MiB")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    size = (4, 10, 0) if options.short else (20, 60, 1_000_000)
    judge = asyncio.run(cap(options.seed) if options.cap else endure(*size, options.seed))

    head("Outcome", "Requests")
    for outcome, count in judge.outcomes.most_common():
        row(outcome, f"{count:,}")
    print(f"\n{judge.outcomes.total():,} requests, {len(judge.faults)} faults.")
    raise SystemExit(bool(judge.faults))


if __name__ == "__main__":
    main()
