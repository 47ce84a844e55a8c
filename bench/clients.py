"""Load: a burst on connections opened beforehand, and wrk."""

import re
import selectors
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from dataclasses import dataclass

from servers import HOST, Server

ACCEPT = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"


@dataclass(frozen=True)
class Reply:
    status: int
    seconds: float  # from the start of the burst to the reply's first bytes


def burst(server: Server, paths: list[str]) -> list[Reply]:
    """Sends each request on a connection of its own, and closes none until all are answered."""
    replies: list[Reply] = []
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        connections = [stack.enter_context(socket.create_connection((HOST, server.port))) for _ in paths]
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ, connection)
        time.sleep(0.1)
        started = time.perf_counter()
        for connection, path in zip(connections, paths, strict=True):
            connection.sendall(f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode())
        while len(replies) < len(paths):
            ready = selector.select(timeout=60)
            if not ready:
                raise SystemExit("a request was not answered within a minute")
            for key, _ in ready:
                replies.append(Reply(int(key.data.recv(1 << 16).split()[1]), time.perf_counter() - started))
                selector.unregister(key.data)
    return replies


def get(server: Server, path: str) -> bytes:
    request = urllib.request.Request(f"http://{HOST}:{server.port}{path}", headers={"Accept": ACCEPT})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return bytes(response.read())


@dataclass(frozen=True)
class Flood:
    rate: float
    p99_ms: float


def wrk(server: Server, path: str) -> Flood:
    """One second on 64 connections. If nothing is answered, the p99 is that second."""
    url = f"http://{HOST}:{server.port}{path}"
    report = subprocess.check_output(["wrk", "-t1", "-c64", "-d1s", "-L", "-H", f"Accept: {ACCEPT}", url], text=True)
    rate, p99 = re.search(r"Requests/sec:\s*([\d.]+)", report), re.search(r" 99%\s+([\d.]+)(us|ms|s)", report)
    if not rate or not p99 or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"wrk met errors:\n{report}")
    return Flood(float(rate[1]), float(p99[1]) * {"us": 0.001, "ms": 1, "s": 1000}[p99[2]] or 1000)
