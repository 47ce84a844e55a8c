"""The soak: rounds of mixed traffic and harm, with a rest and an examination after each.

The first half of the rounds has no kills or reloads, since a new worker would hide what the old one had leaked.
"""

import asyncio
import os
import random
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from audience import Audience, rest
from content import Content
from harms import Harms
from judge import Judge
from mix import Mix
from origin import Origin
from proxy import WORKERS, Proxy, descriptors, nginx, private_bytes
from report import head, row
from servers import HOST, Server, free_port, running

SLOTS = 12
# Requests a second, and at most in flight.
RATE, CROWD = 1000, 800
# How far the workers' memory at rest may rise once they are warm, and the master's over all reloads.
WORKER_DRIFT, MASTER_DRIFT = 16 << 20, 8 << 20
# The connections that a worker opens to Valkey as it needs them.
STORE_CONNECTIONS = 8


@dataclass(frozen=True)
class Usage:
    worker_bytes: int
    worker_descriptors: int
    master_bytes: int
    master_descriptors: int

    @staticmethod
    def of(proxy: Proxy) -> "Usage":
        workers = proxy.workers()
        of_workers = sum(map(private_bytes, workers)), sum(map(descriptors, workers))
        return Usage(*of_workers, private_bytes(proxy.pid), descriptors(proxy.pid))

    def rises(self, start: "Usage", slack: int) -> Iterator[str]:
        limits = {"worker_bytes": WORKER_DRIFT, "worker_descriptors": slack, "master_bytes": MASTER_DRIFT}
        for name, level in vars(self).items():
            # A sanitizer holds on to freed memory.
            if name.endswith("_bytes") and "COLDGATE_SANITIZED" in os.environ:
                continue
            if level > getattr(start, name) + limits.get(name, 0):
                yield f"{name} rose from {getattr(start, name)} to {level}"


@contextmanager
def valkey() -> Iterator[Server | None]:
    program = shutil.which("valkey-server", path=f"{os.environ['COLDGATE_SERVERS']}:{os.environ['PATH']}")
    if not program:
        print("There is no valkey-server, so the shared store and the lease are left out.")
        yield None
        return
    port = free_port()
    with running([program, "--bind", HOST, "--port", str(port), "--save", "", "--maxmemory", "1gb"], port) as server:
        yield server


@contextmanager
def site(origin_port: int, store: Server | None, content: Content) -> Iterator[Proxy]:
    http = f"""
        proxy_cache_path disk/cache levels=1 keys_zone=c:8m max_size=200m inactive=15s use_temp_path=off;
        limit_cold_zone zone=cold:1m slots={SLOTS} queue=64 wait=3s;
        image_memory 128m;
        proxy_http_version 1.1; proxy_read_timeout 5s; proxy_cache_revalidate on;
        cold_retry tries=2 base=10ms cap=50ms;"""
    origin = f"http://{HOST}:{origin_port}"
    pictures = f"proxy_pass {origin}/picture/; image_transform on;"
    server = f"""
        location /text/ {{ proxy_pass {origin}; }}
        location /text/brief/ {{ proxy_pass {origin}; cold_grace 10s; cold_early_refresh on; }}
        location /img/ {{ {pictures} cold_grace 10s; }}
        location /files/ {{ root .; image_transform files; }}"""
    if store:
        url = f"redis://{HOST}:{store.port} timeout=5s"
        server += f"location /shared/ {{ {pictures} image_store {url}; image_lease {url}; }}"
    mount = 'mount -t tmpfs -o size=256m none {prefix}/disk && exec "$@"'
    with nginx(http, server, ["unshare", "-m" if os.getuid() == 0 else "-rm", "sh", "-c", mount, "nginx"]) as proxy:
        (proxy.prefix / "files").mkdir()
        for number, picture in enumerate(content.pictures):
            (proxy.prefix / f"files/{number}").write_bytes(picture.data)
        yield proxy


async def play_round(audience: Audience, mix: Mix, harms: Harms, seconds: float, is_violent: bool) -> None:
    async def harm() -> None:
        acts = [harms.flap, harms.fill_disk] + [harms.kill, harms.reload] * 2 * is_violent
        harms.dice.shuffle(acts)
        for act in acts:
            await asyncio.sleep(seconds / 2 / len(acts))
            await act(seconds / 2 / len(acts))

    room, sent, started = asyncio.Semaphore(CROWD), 0, time.monotonic()
    async with asyncio.TaskGroup() as group:
        harming = group.create_task(harm())
        while not harming.done():
            for want in mix.next():
                await room.acquire()
                group.create_task(audience.ask_somehow(want)).add_done_callback(lambda _: room.release())
                sent += 1
            await asyncio.sleep(max(0, started + sent / RATE - time.monotonic()))
    await audience.leave()


async def endure(rounds: int, seconds: float, requests: int, seed: int) -> Judge:
    content, dice, manners = Content(), random.Random(seed), Counter[str]()
    origin = Origin(content.find, seed)
    judge, history, started = Judge(origin), list[Usage](), time.monotonic()
    async with origin.listening() as origin_port:
        with ExitStack() as stack:
            store = stack.enter_context(valkey())
            proxy = stack.enter_context(site(origin_port, store, content))
            mix, harms, examined = Mix(content, seed, bool(store)), Harms(proxy, judge, dice), 0
            head("Round", "Requests", "Workers' memory, MB", "Descriptors", "Master's memory, MB", "Descriptors")
            while len(history) < rounds or judge.outcomes.total() < requests:
                await play_round(Audience(proxy, judge, manners, dice), mix, harms, seconds, len(history) >= rounds / 2)
                await rest(proxy, judge)
                # A pool gives its memory back once it has been idle for a moment.
                await asyncio.sleep(2)
                history.append(usage := Usage.of(proxy))
                row(
                    str(len(history)),
                    f"{judge.outcomes.total():,}",
                    f"{usage.worker_bytes / 1e6:.1f}",
                    str(usage.worker_descriptors),
                    f"{usage.master_bytes / 1e6:.1f}",
                    str(usage.master_descriptors),
                )
                for rise in usage.rises(history[0], WORKERS * STORE_CONNECTIONS * bool(store)):
                    judge.fail(rise)
                lines = proxy.log()
                judge.log(lines[examined:])
                examined = len(lines)
            totals = proxy.status()["zones"][0]["totals"]

    if origin.peak > SLOTS:
        judge.fail(f"the origin had {origin.peak} fetches at once, with {SLOTS} slots")
    # Without these, a proxy that refused everything, or harm that missed, would pass.
    if judge.outcomes["Right"] < judge.outcomes.total() / 2:
        judge.fail("fewer than half the requests were answered")
    for name in ("transforms", "origin_failures", "cache_write_failures"):
        if not totals[name]:
            judge.fail(f"nginx counted no {name}")
    done = ", ".join(f"{name}: {judge.count(name)}" for name in ("kill", "reload", "flap", "full disk"))
    print(f"\n{(time.monotonic() - started) / 60:.1f} minutes. {done}.")
    print(", ".join(f"{name}: {count:,}" for name, count in manners.most_common()) + ".")
    print(f"{totals['transforms']:,} transforms and {origin.fetches:,} fetches, at most {origin.peak} at once.")
    return judge
