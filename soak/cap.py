"""A flood of huge sources, against default settings in a cgroup of two cores and 512 MiB."""

import asyncio
import gzip
import itertools
import os
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from audience import Audience, rest
from giants import SIZE, liars, real
from judge import Judge
from origin import Origin, Resource
from pictures import Picture
from proxy import nginx, private_bytes
from servers import HOST
from wants import Resized, Want

MEMORY = 512 << 20
CLIENTS, RUN = 40, 12
# How the origin sends a source. A private one is held in memory, and a gzipped one twice.
WAYS = {
    "kept": {},
    "private": {"Cache-Control": "private"},
    "gzipped": {"Cache-Control": "private", "Content-Encoding": "gzip"},
}


@contextmanager
def confinement() -> Iterator[list[str]]:
    """A command that runs another within the cap. A version 1 group is made under this process's own."""
    pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    _, is_version_1, own = Path("/proc/self/cgroup").read_text().partition(":memory:")
    if not is_version_1:
        limits = ["-p", f"MemoryMax={MEMORY}", "-p", "MemorySwapMax=0"]
        yield ["systemd-run", "--quiet", "--scope", *(["--user"] if os.getuid() else []), *limits, *pinned]
        return
    group = Path(f"/sys/fs/cgroup/memory{own.splitlines()[0]}/coldgate-{os.getpid()}")
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(str(MEMORY))
        (group / "memory.swappiness").write_text("0")
        yield ["sh", "-c", f'echo $$ >"{group}/cgroup.procs" && exec "$@"', "nginx", *pinned]
    finally:
        group.rmdir()


def wants(pictures: dict[str, Picture], lies: list[str], dice: random.Random) -> Iterator[Want]:
    """All are cold. Like ones come in runs, so that every slot holds the same worst case at once."""
    numbers = itertools.count()
    for way, name in itertools.product(WAYS, pictures):
        kind = dice.choice(["jpeg", "jpeg", "webp", "png", "avif"])
        for _ in range(RUN):
            width = dice.choice([200, 1280, 1280, 3840] + [SIZE[0]] * (kind != "avif"))
            edit = dice.choice(["", "", "", "&blur=3", "&sharpen=1"])
            # A web-sized copy of a camera's JPEG must fit. On two cores, any may run out of `image_timeout`.
            must_fit = name in ("photo.jpg", "heavy.jpg") and width <= 1280
            yield Resized(
                url=f"/img/{way}/{next(numbers)}/{name}?w={width}&fmt={kind}{edit}",
                statuses=(200, 504) if must_fit else (200, 413, 504),
                source=pictures[name],
                width=width,
                media_type=f"image/{kind}",
            )
        for lie in dice.choices(lies, k=RUN):
            yield Want(url=f"/img/{way}/{next(numbers)}/{lie}?w=400", statuses=(413, 415, 422))


def send(way: str, name: str, data: bytes) -> Resource:
    if name.endswith(".gz"):
        return Resource(data, WAYS[way] | {"Content-Encoding": "gzip"})
    return Resource(gzip.compress(data, 0) if way == "gzipped" else data, WAYS[way])


async def cap(seed: int) -> Judge:
    pictures, lies = real(Path(os.environ["COLDGATE"]).parents[1] / "soak/giants"), liars()

    files = lies | {name: picture.data for name, picture in pictures.items()}
    resources = {(way, name): send(way, name, data) for way in WAYS for name, data in files.items()}

    def find(path: str, headers: dict[str, str]) -> Resource:
        _, way, _, name = path.split("/")
        return resources[way, name]

    dice, origin = random.Random(seed), Origin(find, seed)
    judge, peak, queue = Judge(origin), 0, wants(pictures, list(lies), dice)
    http = """
        proxy_cache_path disk/cache keys_zone=c:8m max_size=2g use_temp_path=off;
        limit_cold_zone zone=cold:1m;"""
    async with origin.listening() as port:
        location = f"location /img/ {{ proxy_pass http://{HOST}:{port}/; image_transform on; }}"
        with confinement() as launcher, nginx(http, location, launcher) as proxy:
            audience = Audience(proxy, judge, Counter(), dice)

            async def client() -> None:
                for want in queue:
                    await audience.ask(want, audience.http1, dice.uniform(0, 5) if dice.random() < 0.15 else None)

            flood = asyncio.gather(*(client() for _ in range(CLIENTS)))
            while not flood.done():
                peak = max(peak, sum(map(private_bytes, proxy.pids())) + proxy.memfd_bytes())
                await asyncio.sleep(0.02)
            await flood
            await audience.leave()
            await rest(proxy, judge)
            judge.log(proxy.log())
            status = proxy.status()

    slots, budget = status["zones"][0]["gate"]["slots"], status["memory"]["budget_bytes"]
    if budget > MEMORY or origin.peak > slots or not judge.outcomes["Right"]:
        judge.fail("nginx did not size itself for the cap, or served nothing")
    print(f"nginx chose {slots} slots and {budget >> 20} MiB for transforms. Its memory peaked at {peak >> 20} MiB.")
    return judge
