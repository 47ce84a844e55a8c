"""Replays visits to a cold catalogue at rising rates, against coldgate and against Varnish in front of oximg."""

import asyncio
import itertools
import math
import os
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from statistics import mean

from contestants import OXIMG_URL, QUERY_URL, TUNED, coldgate_before, oximg
from corpus import endless
from options import Options
from report import head, row
from servers import HOST, Server, origin, varnish
from visitors import Answer, Visitors, arrivals, percentile

# The photograph of rank n is asked for in proportion to n to the power of minus this.
ZIPF = 0.9
# The width that a visitor's screen picks from the srcset, and the format that its browser takes, in per cent.
WIDTHS = {320: 5, 480: 10, 640: 15, 768: 20, 1024: 20, 1280: 15, 1600: 10, 2048: 5}
FORMATS = {"webp": 90, "jpeg": 10}
ORIGIN_DELAY, STEP_SECONDS, MOST_P99 = 0.02, 12, 1.0
# The rate grows by this factor until it is too much. Then the last interval is halved, down to the second factor.
GROWTH, PRECISION = 1.5, 1.06


@contextmanager
def _varnish_and_oximg(origin_port: int) -> Iterator[Server]:
    with (
        oximg({"OXIMG_SOURCE_BASE_URL": f"http://{HOST}:{origin_port}"} | TUNED) as resizer,
        varnish(resizer.port) as server,
    ):
        yield server


STACKS: dict[str, tuple[Callable[[int], AbstractContextManager[Server]], str]] = {
    "coldgate": (coldgate_before, QUERY_URL),
    "Varnish and tuned oximg": (_varnish_and_oximg, OXIMG_URL),
}


def _visits(url: str, photographs: int) -> Iterator[str]:
    """The same ones for each stack and rate."""
    draw, ranks = random.Random(2), range(1, photographs + 1)
    popularity = [*itertools.accumulate(rank**-ZIPF for rank in ranks)]
    while True:
        yield url.format(
            file=f"{draw.choices(ranks, cum_weights=popularity)[0]}.jpg",
            width=draw.choices([*WIDTHS], [*WIDTHS.values()])[0],
            format=draw.choices([*FORMATS], [*FORMATS.values()])[0],
        )


async def _replay(server: Server, url: str, visits: Iterator[str], rate: float) -> list[Answer]:
    """Each time counts from when its request was due."""
    visitors = Visitors(server)

    async def visit(path: str, late: float) -> Answer:
        answer = await visitors.get(path)
        return replace(answer, seconds=answer.seconds + late)

    # A photograph that is not in the catalogue warms the processes.
    await asyncio.gather(*(visitors.get(url.format(file="0.jpg", width=320, format=name)) for name in FORMATS))
    tasks = [asyncio.create_task(visit(next(visits), late)) async for late in arrivals(rate, STEP_SECONDS)]
    answers = await asyncio.gather(*tasks)
    visitors.hang_up()
    return answers


def _holds(name: str, origin_port: int, photographs: int, rate: float) -> bool:
    """One step, with new processes and an empty cache."""
    start, url = STACKS[name]
    with start(origin_port) as server:
        answers = asyncio.run(_replay(server, url, _visits(url, photographs), rate))
    middle, p99 = (percentile((answer.seconds for answer in answers), share) for share in (0.5, 0.99))
    refused = sum(answer.status != 200 for answer in answers)
    if refused == len(answers):
        raise SystemExit(f"{name} served nothing")
    cold = len(set(itertools.islice(_visits(url, photographs), len(answers)))) / len(answers)
    size = mean(answer.bytes for answer in answers if answer.status == 200)
    row(name, f"{rate:.1f}", f"{cold:.0%}", f"{size / 1000:.1f}", f"{middle:.3f}", f"{p99:.3f}", str(refused))
    return p99 < MOST_P99 and not refused


@dataclass
class Search:
    held: float = 0
    failed: float = math.inf

    def next_rate(self) -> float | None:
        if not self.held:
            first = 8 * len(os.sched_getaffinity(0))
            return min(first, self.failed / GROWTH) if self.failed > first / GROWTH**3 else None
        if self.failed == math.inf:
            return self.held * GROWTH
        return math.sqrt(self.held * self.failed) if self.failed > self.held * PRECISION else None


def catalogue(options: Options) -> None:
    """The highest rate of visits to a cold catalogue with a p99 under one second and nothing refused"""
    searches = {name: Search() for name in STACKS}
    with origin(endless(options.set), delay=ORIGIN_DELAY) as port:
        head("Stack", "Requests a second", "Cold", "Mean kB", "Median, s", "p99, s", "Refused")
        while steps := [(name, rate) for name, search in searches.items() if (rate := search.next_rate())]:
            for name, rate in steps:
                if _holds(name, port, options.photographs, rate):
                    searches[name].held = rate
                else:
                    searches[name].failed = rate
    ours, theirs = searches.values()
    head("Stack", "Holds, a second", "Fails", "Ratio")
    for name, search in searches.items():
        ratio = f"{ours.held / theirs.held:.2f} (aim 2)" if search is ours and theirs.held else ""
        row(name, f"{search.held:.1f}", f"{search.failed:.1f}", ratio)
