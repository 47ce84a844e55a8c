"""The origin and the proxies under test, each on a free loopback port."""

import asyncio
import multiprocessing
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from usage import Tree

HOST = "127.0.0.1"
BODY = b"x" * 4096


@dataclass(frozen=True)
class Server(Tree):
    port: int


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def forked(main: Callable[[], Coroutine[None, None, None]], idle: bool = False) -> Iterator[BaseProcess]:
    """Runs `main` in a process of its own. One that is `idle` gives way to all others, as if on another machine."""

    def run() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if idle:
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        asyncio.run(main())

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


@contextmanager
def origin(
    content: Callable[[str], bytes] = lambda _: BODY, headers: str = "", delay: float = 0, idle: bool = False
) -> Iterator[int]:
    """Answers a path with its `content`, after `delay` seconds or those of `?delay=`."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            url = urlsplit((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            await asyncio.sleep(float(parse_qs(url.query).get("delay", [str(delay)])[0]))
            body = content(url.path)
            head = f"HTTP/1.1 200 OK\r\nCache-Control: max-age=3600\r\nConnection: close\r\n{headers}"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            await writer.drain()

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    with socket.create_server((HOST, 0), backlog=1024) as listener, forked(serve, idle):
        yield listener.getsockname()[1]


@contextmanager
def running(command: list[str], port: int, settings: dict[str, str] | None = None) -> Iterator[Server]:
    """A server, from when it listens. The `settings` are added to its environment."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | (settings or {})) as process,
    ):
        try:
            while True:
                if process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{command[0]} did not start:\n{log.read()}")
                time.sleep(0.5)
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, port)) == 0:
                        break
            yield Server(process.pid, port)
        finally:
            process.terminate()


@contextmanager
def nginx(
    origin_port: int | None,
    zone: str | None = None,
    location: str = "",
    listen: str = "",
    module: Path | None = None,
    connections: int = 16384,
) -> Iterator[Server]:
    """Two workers with a cache and its lock. With a `zone`, coldgate is the module, and gates the location."""
    port, gated = free_port(), zone is not None
    with tempfile.TemporaryDirectory() as prefix:
        temp_paths = (f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        loaded = os.environ["COLDGATE_MODULE"] if gated else module
        Path(prefix, "nginx.conf").write_text(f"""
            {f'load_module "{loaded}";' if loaded else ""}
            {"user root;" if os.getuid() == 0 else ""}
            daemon off; pid nginx.pid; error_log error.log; worker_processes 2;
            events {{ worker_connections {connections}; }}
            http {{
                access_log off; keepalive_requests 1000000000; {" ".join(temp_paths)}
                proxy_cache_path cache keys_zone=c:16m use_temp_path=off;
                {f"limit_cold_zone zone=cold:{max(1, connections // 4096)}m {zone};" if gated else ""}
                server {{
                    listen {HOST}:{port} reuseport backlog=4096 {listen};
                    location / {{
                        proxy_cache c; proxy_cache_lock on; proxy_cache_lock_timeout 1m;
                        {"limit_cold zone=cold;" if gated else ""}
                        {f"proxy_pass http://{HOST}:{origin_port};" if origin_port else ""}
                        {location}
                    }}
                }}
            }}""")
        command = [os.environ["NGINX_BINARY"], "-p", f"{prefix}/", "-c", "nginx.conf", "-e", "stderr"]
        with running(command, port) as server:
            yield server


@contextmanager
def varnish(origin_port: int, vcl: str = "") -> Iterator[Server]:
    """Varnish with its default settings, room for 1 GB, and any more `vcl`."""
    port = free_port()
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "bench.vcl")
        backend = f'backend origin {{ .host = "{HOST}"; .port = "{origin_port}"; }}'
        program.write_text(f"vcl 4.1; import std; {backend} {vcl}")
        arguments = ["-a", f"{HOST}:{port}", "-f", str(program), "-T", "none", "-s", "malloc,1g"]
        with running(["varnishd", "-F", "-j", "none", "-n", directory, *arguments], port) as server:
            yield server
