"""A flood of huge sources, against default settings in a cgroup of two cores and 512 MiB."""

import asyncio
import itertools
import os
import random
import time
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
CLIENTS, SECONDS = 40, 90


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
    """Every one is cold."""
    for number in itertools.count():
        path = f"/{dice.choice(['kept', 'kept', 'private'])}/{number}"
        if dice.random() < 0.5:
            path += f"/{dice.choice(lies)}"
            yield Want(url=f"/img{path}?w=400", statuses=(413, 415, 422))
            continue
        name, kind = dice.choice(list(pictures)), dice.choice(["jpeg", "jpeg", "webp", "png", "avif"])
        width = dice.choice([200, 1280, 1280, 3840] + [SIZE[0]] * (kind != "avif"))
        edit = dice.choice(["", "", "", "&blur=3", "&sharpen=1"])
        yield Resized(
            url=f"/img{path}/{name}?w={width}&fmt={kind}{edit}",
            # On two cores, the slowest may run out of `image_timeout`.
            statuses=(200, 413, 504),
            source=pictures[name],
            width=width,
            media_type=f"image/{kind}",
        )


async def cap(seed: int) -> Judge:
    pictures, lies = real(Path(os.environ["COLDGATE"]).parents[1] / "soak/giants"), liars()

    def find(path: str, _: dict[str, str]) -> Resource:
        name = path.rsplit("/", 1)[1]
        found = lies.get(name) or Resource(pictures[name].data)
        return Resource(found.body, found.headers | ({"Cache-Control": "private"} if "/private/" in path else {}))

    dice, origin = random.Random(seed), Origin(find, seed)
    judge, peak, queue = Judge(origin), 0, wants(pictures, list(lies), dice)
    http = """
        proxy_cache_path disk/cache keys_zone=c:8m max_size=2g use_temp_path=off;
        limit_cold_zone zone=cold:1m;"""
    async with origin.listening() as port:
        location = f"location /img/ {{ proxy_pass http://{HOST}:{port}/; image_transform on; }}"
        with confinement() as launcher, nginx(http, location, launcher) as proxy:
            audience, end = Audience(proxy, judge, Counter(), dice), time.monotonic() + SECONDS

            async def client() -> None:
                while time.monotonic() < end:
                    await audience.ask(next(queue), audience.http1)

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
