"""Times cached requests while nginx is idle, and while every slot is taken by a transform."""

import asyncio
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

import tools
from clients import get, wrk
from contestants import coldgate, coldgate_before, directory
from corpus import endless
from options import Options
from report import head, row
from servers import HOST, Server, forked, nginx, origin
from visitors import Visitors, arrivals, percentile

HIT, RATE, TURN_SECONDS = "/0.jpg?w=400&fmt=webp", 500, 4
# More than `slots=auto` gives.
COLD_CLIENTS = 4 * max(4, len(os.sched_getaffinity(0))) + 4
FILES = 64


def _steady(server: Server) -> float:
    async def run() -> float:
        visitors = Visitors(server)
        await asyncio.gather(*(visitors.get(HIT) for _ in range(16)))  # connections to both workers
        tasks = [asyncio.create_task(visitors.get(HIT)) async for _ in arrivals(RATE, TURN_SECONDS)]
        answers = await asyncio.gather(*tasks)
        visitors.hang_up()
        if any(answer.status != 200 for answer in answers):
            raise SystemExit("a cached request failed")
        return percentile((answer.seconds for answer in answers), 0.99) * 1000

    return asyncio.run(run())


# Each gives the p99 of one turn, in ms.
CLIENTS: dict[str, Callable[[Server], float]] = {
    f"{RATE} a second": _steady,
    "wrk, flat out": lambda server: wrk(server, HIT).p99_ms,
}


class ColdLoad:
    """Clients that each ask for a new picture as soon as they have the last."""

    def __init__(self, server: Server, path: Callable[[int], str]) -> None:
        self.server, self.path = server, path
        self.stop = multiprocessing.Event()
        self.asked, self.served = multiprocessing.RawValue("q"), multiprocessing.RawValue("q")

    async def _ask(self) -> None:
        visitors = Visitors(self.server)

        async def client() -> None:
            while not self.stop.is_set():
                self.asked.value += 1
                answer = await visitors.get(self.path(self.asked.value))
                self.served.value += answer.status == 200

        await asyncio.gather(*(client() for _ in range(COLD_CLIENTS)))

    @contextmanager
    def running(self) -> Iterator[None]:
        """From when the first rush of fetches is over. Afterwards it waits until the server is idle."""
        self.stop.clear()
        warm = self.served.value + 4
        with forked(self._ask, idle=True) as process:
            while self.served.value < warm:
                if self.asked.value - self.served.value > 2 * COLD_CLIENTS or not process.is_alive():
                    raise SystemExit("cold requests are failing")
                time.sleep(0.05)
            yield
            self.stop.set()
            process.join()
        self.server.settled_cpu_seconds()


def _compare(name: str, load: ColdLoad, turns: int) -> None:
    idle: dict[str, list[float]] = {client: [] for client in CLIENTS}
    busy: dict[str, list[float]] = {client: [] for client in CLIENTS}
    made: dict[str, list[float]] = {client: [] for client in CLIENTS}
    get(load.server, HIT)
    for _ in range(turns):
        for client, p99_ms in CLIENTS.items():
            idle[client].append(p99_ms(load.server))
        with load.running():
            for client, p99_ms in CLIENTS.items():
                served, started = load.served.value, time.monotonic()
                busy[client].append(p99_ms(load.server))
                made[client].append((load.served.value - served) / (time.monotonic() - started))
    for client in CLIENTS:
        calm, loaded = median(idle[client]), median(busy[client])
        row(name, client, f"{calm:.2f}", f"{loaded:,.2f}", f"{loaded / calm:,.1f}", f"{median(made[client]):.0f}")


def _image_filter(hit: bytes, source: Callable[[str], bytes]) -> None:
    """Debian's module, if this nginx can load it. It resizes every response, so the hit is one that it leaves alone."""
    with ExitStack() as stack:
        port = stack.enter_context(origin(lambda path: source(path) if path.startswith("/cold/") else hit, idle=True))
        cold = f"proxy_pass http://{HOST}:{port}; image_filter resize 1280 -; image_filter_buffer 50m;"
        try:
            module = next(tools.unpacked("libnginx-mod-http-image-filter").rglob("*.so"))
            server = stack.enter_context(nginx(port, None, f"location /cold/ {{ {cold} }}", module=module))
        except SystemExit as error:
            print(f"\nimage_filter is left out: {error}")
            return
        _compare("image_filter", ColdLoad(server, "/cold/{}.jpg".format), 1)


def busy(options: Options) -> None:
    """The p99 of cached requests, when idle and with every slot busy (aim: within twice)"""
    source, turns = endless(options.set), options.repeat
    head("Server", "Hits", "Idle, ms", "Busy, ms", "Ratio", "Transforms a second")
    with directory() as www, coldgate(www) as server:
        for number in range(FILES):
            (www / f"{number}.jpg").write_bytes(source(f"/{number}.jpg"))
        os.sync()
        load = ColdLoad(server, lambda number: f"/{number % FILES}.jpg?w={1280 + number // FILES}&fmt=webp")
        _compare("`image_transform files`", load, turns)
    with origin(source, idle=True) as port, coldgate_before(port) as server:
        _compare("`image_transform on`", ColdLoad(server, "/{}.jpg?w=1280&fmt=webp".format), turns)
        hit = get(server, HIT)
    _image_filter(hit, source)
