"""Measures the gate beside bare nginx and Varnish: hits, bursts and followers."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from clients import burst, get, wrk
from options import Options
from servers import Server, nginx, origin, varnish

ROUNDS = 31
# So that bare nginx sends a picture with the same headers as the module.
IMAGE_HEADERS = (
    f'Content-Type: image/avif\r\nETag: "{0:032}"\r\nX-Content-Type-Options: nosniff\r\nAccept-Ranges: bytes\r\n'
)


def _always(body: bytes) -> Callable[[str], bytes]:
    return lambda _: body


def compare_hits(name: str, ours: Server, bare: Server, path: str) -> None:
    if get(ours, path) != get(bare, path):
        raise SystemExit(f"{name}: the two servers send different bytes")
    ratios, rates = [], []
    for turn in range(ROUNDS):
        order = [ours, bare] if turn % 2 else [bare, ours]
        measured = {server: wrk(server, path).rate for server in order}
        ratios.append(measured[ours] / measured[bare])
        rates.append(measured[bare])
    low, middle, high = quantiles(ratios)
    print(f"  {name:<22} {middle:.3f} of bare nginx (quartiles {low:.3f}-{high:.3f}; bare {median(rates):,.0f}/s)")


def hits(_: Options) -> None:
    """Hits a second"""
    with origin() as port, nginx(port, "") as ours, nginx(port) as bare:
        compare_hits("gate", ours, bare, "/key")

    path = "/landscape.jpg?w=400"
    with tempfile.TemporaryDirectory() as samples:
        subprocess.run([os.environ["COLDGATE"], "samples", samples], check=True, stdout=subprocess.DEVNULL)
        source = Path(samples, "landscape.jpg").read_bytes()
        for name, location in (("on", "image_transform on;"), ("files", f"root {samples}; image_transform files;")):
            with (
                origin(_always(source)) as port,
                nginx(port if name == "on" else None, "", location) as ours,
                origin(_always(get(ours, path)), IMAGE_HEADERS) as resized,
                nginx(resized, None, "add_header Vary Accept;") as bare,
            ):
                compare_hits(f"image_transform {name}", ours, bare, path)


def scale(_: Options) -> None:
    """CPU and peak memory for each request of a burst, median of 3"""
    # The first fills take two seconds, so that every request has arrived before any can be answered.
    bursts: dict[str, tuple[str, Callable[[int], str]]] = {
        "followers of one key": ("", lambda _: "/key?delay=2"),
        "distinct keys, queued": ("slots=16 queue=10000 wait=1m", lambda n: f"/{n}?delay={2 * (n < 64)}"),
        "distinct keys, refused": ("slots=16 queue=16 wait=1s", lambda n: f"/{n}?delay=2"),
    }
    for name, (zone, path) in bursts.items():
        for count in (1000, 10_000):
            cpu, memory = [], []
            for _turn in range(3):
                with origin() as port, nginx(port, zone) as server:
                    burst(server, ["/warm"] * 20)
                    before = server.cpu_seconds(), server.peak_bytes()
                    served = sum(reply.status == 200 for reply in burst(server, [*map(path, range(count))]))
                    cpu.append((server.cpu_seconds() - before[0]) / count * 1e6)
                    memory.append((server.peak_bytes() - before[1]) / count / 1000)
            print(f"  {name:<22} {count:>6}: {median(cpu):5.1f} us, {median(memory):4.1f} kB ({served} served)")


def followers(_: Options) -> None:
    """When 200 clients of one 50 ms fill are answered"""
    with ExitStack() as stack:
        port = stack.enter_context(origin())
        proxies = {"coldgate": nginx(port, ""), "Varnish": varnish(port), "bare nginx": nginx(port)}
        servers = {name: stack.enter_context(proxy) for name, proxy in proxies.items()}
        times: dict[str, list[list[float]]] = {name: [] for name in servers}
        for turn in range(ROUNDS):
            for name, server in servers.items():
                replies = burst(server, [f"/{turn}?delay=0.05"] * 200)
                if any(reply.status != 200 for reply in replies):
                    raise SystemExit(f"{name} did not serve every client")
                times[name].append([reply.seconds * 1000 for reply in replies])
    for name, rounds in times.items():
        middle, last = median(map(median, rounds)), median(map(max, rounds))
        print(f"  {name:<22} the median client at {middle:5.1f} ms, the last at {last:5.1f} ms")
