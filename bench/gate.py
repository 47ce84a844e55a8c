"""Measures the gate beside bare nginx and Varnish. `make bench` runs it; docs/performance.md has the figures."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from chart import Panel, draw
from clients import burst, get, rate
from incident import LENGTH, PHASES, PROXIES, SETTLED, replay
from servers import Server, nginx, origin, varnish

ROUNDS = 31
# So that bare nginx sends a picture with the same headers as the module.
IMAGE_HEADERS = (
    f'Content-Type: image/avif\r\nETag: "{0:032}"\r\nX-Content-Type-Options: nosniff\r\nAccept-Ranges: bytes\r\n'
)


def compare_hits(name: str, ours: Server, bare: Server, path: str) -> None:
    if get(ours, path) != get(bare, path):
        raise SystemExit(f"{name}: the two servers send different bytes")
    ratios, rates = [], []
    for turn in range(ROUNDS):
        order = [ours, bare] if turn % 2 else [bare, ours]
        measured = {server: rate(server, path) for server in order}
        ratios.append(measured[ours] / measured[bare])
        rates.append(measured[bare])
    low, middle, high = quantiles(ratios)
    print(f"  {name:<22} {middle:.3f} of bare nginx (quartiles {low:.3f}-{high:.3f}; bare {median(rates):,.0f}/s)")


def hits() -> None:
    """Hits a second"""
    with origin({}) as port, nginx(port, "") as ours, nginx(port) as bare:
        compare_hits("gate", ours, bare, "/key")

    path = "/landscape.jpg?w=400"
    with tempfile.TemporaryDirectory() as samples:
        subprocess.run([os.environ["COLDGATE"], "samples", samples], check=True, stdout=subprocess.DEVNULL)
        source = Path(samples, "landscape.jpg").read_bytes()
        for name, location in (("on", "image_transform on;"), ("files", f"root {samples}; image_transform files;")):
            with (
                origin({"/landscape.jpg": source}) as port,
                nginx(port, "", location) as ours,
                origin({"/landscape.jpg": get(ours, path)}, IMAGE_HEADERS) as resized,
                nginx(resized, None, "add_header Vary Accept;") as bare,
            ):
                compare_hits(f"image_transform {name}", ours, bare, path)


def scale() -> None:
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
            for _ in range(3):
                with origin({}) as port, nginx(port, zone) as server:
                    burst(server, ["/warm"] * 20)
                    before = server.cpu_seconds(), server.peak_bytes()
                    served = sum(reply.status == 200 for reply in burst(server, [*map(path, range(count))]))
                    cpu.append((server.cpu_seconds() - before[0]) / count * 1e6)
                    memory.append((server.peak_bytes() - before[1]) / count / 1000)
            print(f"  {name:<22} {count:>6}: {median(cpu):5.1f} us, {median(memory):4.1f} kB ({served} served)")


def followers() -> None:
    """When 200 clients of one 50 ms fill are answered"""
    with ExitStack() as stack:
        port = stack.enter_context(origin({}))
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


def incident() -> None:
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
    path = Path(os.environ["COLDGATE"]).with_name("incident.svg")
    path.write_text(draw(panels, marks, LENGTH))
    print(f"  the chart is {path}")


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    benchmarks = {benchmark.__name__: benchmark for benchmark in (hits, scale, followers, incident)}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        raise SystemExit(f"unknown benchmark {unknown.pop()}: choose from {', '.join(benchmarks)}")
    for name in sys.argv[1:] or benchmarks:
        print(benchmarks[name].__doc__, flush=True)
        benchmarks[name]()


if __name__ == "__main__":
    main()
