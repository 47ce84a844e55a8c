"""Replays one incident against a proxy: a catalogue is filled at once and expires while its origin slows and fails."""

import asyncio
import random
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from statistics import median

from chart import Panel, lines
from options import Options
from report import save
from servers import BODY, HOST, Server, nginx, varnish
from visitors import Visitors, arrivals, percentile

KEYS, RATE, TTL, LENGTH = 600, 300, 30, 75
# From which second the origin takes how long, and gives which status.
PHASES = {
    "healthy": (0, 0.05, 200),
    "slows to 3 s": (28, 3.0, 200),
    "fails": (40, 0.05, 503),
    "recovers": (52, 0.05, 200),
}
# The clients start once the catalogue is in every proxy.
SETTLED = 5

STALE = """proxy_cache_use_stale updating error timeout http_500 http_502 http_503 http_504;
           proxy_cache_background_update on;"""
COLDGATE = "cold_grace 1h; cold_early_refresh on; cold_retry tries=3; cold_breaker failures=5 cooldown=2s;"
VCL = """sub vcl_backend_response {
             if (beresp.status >= 500 && bereq.is_bgfetch) { return (abandon); }
             set beresp.grace = 1h;
             set beresp.ttl = beresp.ttl * std.random(0.9, 1.0);
         }
         sub vcl_backend_error { if (bereq.is_bgfetch) { return (abandon); } }"""
PROXIES: dict[str, Callable[[int], AbstractContextManager[Server]]] = {
    "bare nginx": lambda port: nginx(port, None, STALE),
    "Varnish": lambda port: varnish(port, VCL),
    "coldgate": lambda port: nginx(port, "queue=1024", COLDGATE),
}


@dataclass
class Second:
    fetches: int = 0
    most_in_flight: int = 0
    failures: int = 0
    latencies: list[float] = field(default_factory=list)

    def p95_ms(self) -> float:
        return percentile(self.latencies, 0.95) * 1000 if self.latencies else 0


class Replay:
    def __init__(self, server: Server) -> None:
        self.seconds = [Second() for _ in range(LENGTH)]
        self.started, self.in_flight = time.monotonic(), 0
        self.visitors = Visitors(server)

    def now(self) -> float:
        return time.monotonic() - self.started

    def second(self) -> Second:
        """The present one, which has seen at least what is in flight now."""
        second = self.seconds[min(int(self.now()), LENGTH - 1)]
        second.most_in_flight = max(second.most_in_flight, self.in_flight)
        return second

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        _, delay, status = max(phase for phase in PHASES.values() if phase[0] <= self.now())
        self.in_flight += 1
        self.second().fetches += 1
        await asyncio.sleep(delay)
        self.in_flight -= 1
        lifetime = f"max-age={TTL}" if status == 200 else "no-store"
        head = f"HTTP/1.1 {status} X\r\nCache-Control: {lifetime}\r\nConnection: close\r\nContent-Length: {len(BODY)}"
        writer.write(f"{head}\r\n\r\n".encode() + BODY)
        writer.close()

    async def get(self, key: int) -> None:
        second, started = self.second(), self.now()
        answer = await self.visitors.get(f"/{key}")
        second.latencies.append(self.now() - started)
        second.failures += answer.status != 200

    async def run(self, listener: socket.socket) -> list[Second]:
        draw = random.Random(2)
        async with await asyncio.start_server(self.answer, sock=listener, backlog=4096), asyncio.TaskGroup() as tasks:
            await asyncio.gather(*map(self.get, range(KEYS)))
            self.visitors.hang_up()
            await asyncio.sleep(SETTLED - self.now())
            async for _ in arrivals(RATE, LENGTH - self.now()):
                tasks.create_task(self.get(draw.randrange(KEYS)))
        self.visitors.hang_up()
        return self.seconds


def replay(proxy: str) -> list[Second]:
    with socket.create_server((HOST, 0)) as listener, PROXIES[proxy](listener.getsockname()[1]) as server:
        return asyncio.run(Replay(server).run(listener))


def incident(_: Options) -> None:
    """The worst second of an incident, once the catalogue is filled"""
    runs = {name: replay(name) for name in PROXIES}
    for name, whole in runs.items():
        run = whole[SETTLED:]
        calm = median(second.p95_ms() for second in run[:10])
        print(
            f"  {name:<12} {max(second.most_in_flight for second in run):4} fetches in flight,"
            f" {max(second.fetches for second in run):4} begun ({sum(second.fetches for second in run)} in all);"
            f" p95 {max(second.p95_ms() for second in run):6.1f} ms, from {calm:.1f};"
            f" {sum(second.failures for second in whole)} failed"
        )
    panels = [
        Panel("Fetches in flight", range(4), {name: [s.most_in_flight for s in run] for name, run in runs.items()}),
        Panel("Fetches a second", range(4), {name: [s.fetches for s in run] for name, run in runs.items()}),
        Panel("Client p95, ms", range(-1, 5), {name: [s.p95_ms() for s in run] for name, run in runs.items()}),
    ]
    marks = {"catalogue filled": 0} | {f"origin {name}": phase[0] for name, phase in PHASES.items() if phase[0]}
    save("incident.svg", lines(panels, marks, LENGTH))
