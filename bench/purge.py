"""Measures cold_purge: its walk beside grep's, and what a soft purge does to the origin."""

import json
import multiprocessing
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from clients import get
from options import Options
from servers import BODY, HOST, Server, nginx, origin

ENTRIES = 100_000
HOT_KEYS = 10_000
WATCH_SECONDS = 45
LOCATIONS = "location = /purge { cold_purge token=bench; } location = /root { return 200 $document_root; }"


def _fill(server: Server, count: int) -> None:
    keys = f"http://{HOST}:{server.port}/key/[1-{count}]"
    command = ["curl", "--noproxy", "*", "--fail", "--no-progress-meter", "--parallel", "--parallel-max", "8", keys]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _purge(server: Server, query: str) -> int:
    url = f"http://{HOST}:{server.port}/purge?{query}"
    request = urllib.request.Request(url, method="POST", headers={"Authorization": "Bearer bench"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return int(json.load(response)["purged"])


def purge(_: Options) -> None:
    """A purge of a cache of 100,000 entries"""
    answer = f"expires 1d; return 200 {'x' * 2000};"
    with nginx(None, None, answer) as source, nginx(source.port, "", LOCATIONS) as server:
        _fill(server, ENTRIES)
        cache = Path(get(server, "/root").decode()).with_name("cache")
        for _turn in range(2):
            started = time.perf_counter()
            subprocess.run(["grep", "-rlF", "/key/77777", cache], check=True, stdout=subprocess.DEVNULL)
            grep = time.perf_counter() - started
        for query in ("source=/key/7", "prefix=/key/&soft=1&over=10m", "prefix=/key/"):
            started, cpu = time.perf_counter(), server.cpu_seconds()
            purged = _purge(server, query)
            took, cpu = time.perf_counter() - started, server.cpu_seconds() - cpu
            print(f"  {query:<29} {purged:>6} purged: {took:5.2f} s, {took / grep:4.1f} x grep -r; CPU {cpu:.2f} s")


def _purge_hot_keys(query: str) -> None:
    fetches = multiprocessing.Value("q", 0)

    def count(_: str) -> bytes:
        fetches.value += 1
        return BODY

    with (
        origin(count, delay=0.02) as port,
        nginx(port, "slots=16 queue=16", LOCATIONS) as server,
        tempfile.NamedTemporaryFile("w") as script,
    ):
        _fill(server, HOT_KEYS)
        script.write(f'function request() return wrk.format("GET", "/key/" .. math.random({HOT_KEYS})) end\n')
        script.write("function delay() return 10 end\n")
        script.flush()
        command = ["wrk", "-t1", "-c64", f"-d{WATCH_SECONDS}s", "-s", script.name, f"http://{HOST}:{server.port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
            _purge(server, query)
            rates = []
            while load.poll() is None:
                before = fetches.value
                time.sleep(1)
                rates.append(fetches.value - before)
            report = load.communicate()[0]
    asked, refused = (re.search(pattern, report) for pattern in (r"(\d+) requests in", r"3xx responses: (\d+)"))
    print(
        f"  {query:<29} {refused[1] if refused else 0} of {asked[1] if asked else 0} refused; "
        f"{fetches.value - HOT_KEYS} fetches, at most {max(rates)} a second"
    )


def hot_purge(_: Options) -> None:
    """A purge of 10,000 hot keys, behind 16 slots and 16 places, from an origin that takes 20 ms"""
    for mode in ("", "&soft=1", "&soft=1&over=40s"):
        _purge_hot_keys(f"prefix=/key/{mode}")
