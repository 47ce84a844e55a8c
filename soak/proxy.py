"""The nginx under test: how it is started, harmed and examined."""

import json
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clients import get
from servers import HOST, Server, free_port, running

WORKERS = 2
TOKEN = "0123456789abcdef"


@dataclass(frozen=True)
class Proxy(Server):
    http2_port: int
    prefix: Path

    def status(self) -> Any:
        return json.loads(get(self, "/status?format=json"))

    def held(self) -> dict[str, int]:
        """What has not been given back. Empty, once nginx is at rest."""
        status = self.status()
        zone = status["zones"][0]
        levels = {name: zone["gate"][name] for name in ("working", "refreshing", "queued", "keys_in_flight")}
        levels |= {"waiters": zone["waiters"], "reserved_bytes": status["memory"]["reserved_bytes"]}
        levels |= {"old_workers": len(self.titled("nginx: worker process is shutting down"))}
        return {name: level for name, level in levels.items() if level}

    def titled(self, title: str) -> list[int]:
        def title_of(pid: int) -> str | None:
            with suppress(FileNotFoundError, ProcessLookupError):
                return Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0 ")
            return None

        return [pid for pid in self.pids() if title_of(pid) == title]

    def workers(self) -> list[int]:
        return self.titled("nginx: worker process")

    def reload(self) -> None:
        os.kill(self.pid, signal.SIGHUP)

    def log(self) -> list[str]:
        return (self.prefix / "error.log").read_text(errors="replace").splitlines()

    def inside(self, name: str) -> Path:
        """A path under the prefix, as nginx sees it in its mount namespace."""
        return Path(f"/proc/{self.pid}/root{self.prefix}/{name}")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def private_bytes(pid: int) -> int:
    """The resident memory that is the process's own: not its code, and not the shared zones."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("RssAnon:"):
                return int(line.split()[1]) * 1024
    return 0


@contextmanager
def nginx(http: str, server: str, launcher: list[str]) -> Iterator[Proxy]:
    """`launcher` is a command that ends by becoming nginx. `{prefix}` in it is nginx's directory."""
    port, http2_port = free_port(), free_port()
    with tempfile.TemporaryDirectory(prefix="coldgate-soak-") as prefix:
        temp_paths = (f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        Path(prefix, "disk").mkdir()
        Path(prefix, "nginx.conf").write_text(f"""
            load_module "{os.environ["COLDGATE_MODULE"]}";
            user root; daemon off; pid nginx.pid; error_log error.log warn; worker_processes {WORKERS};
            events {{ worker_connections 4096; }}
            http {{
                access_log off; keepalive_requests 1000000000; {" ".join(temp_paths)}
                {http}
                server {{
                    listen {HOST}:{port} reuseport backlog=4096;
                    listen {HOST}:{http2_port} reuseport backlog=4096 http2;
                    proxy_cache c; proxy_cache_lock on; limit_cold zone=cold;
                    add_header X-Gate $limit_cold_status always;
                    location = /status {{ cold_status; }}
                    location = /metrics {{ cold_metrics; }}
                    location = /purge {{ cold_purge token={TOKEN}; }}
                    {server}
                }}
            }}""")
        command = [os.environ["NGINX_BINARY"], "-p", f"{prefix}/", "-c", "nginx.conf", "-e", "stderr"]
        with running([word.replace("{prefix}", prefix) for word in launcher] + command, port) as started:
            yield Proxy(started.pid, port, http2_port, Path(prefix))
