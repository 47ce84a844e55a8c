"""What a cold picture costs a replica that makes it, and one that finds it in a shared store."""

import os
import secrets
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from clients import get
from corpus import endless
from options import Options
from report import head, row
from servers import HOST, Server, free_port, nginx, origin, running
from tools import BENCH, run

PICTURES = 100
QUERY = "w=1280&fmt=webp"


def program(name: str) -> str:
    servers = Path(os.environ["COLDGATE_SERVERS"])
    run(BENCH.parent / "scripts/fetch-stores.sh", servers.parent)
    found = shutil.which(name, path=f"{servers}:{os.environ['PATH']}")
    if not found:
        raise SystemExit(f"{name} is missing")
    return found


@contextmanager
def valkey() -> Iterator[tuple[Server, str]]:
    port = free_port()
    with running([program("valkey-server"), "--bind", HOST, "--port", str(port), "--save", ""], port) as server:
        yield server, f"redis://{HOST}:{port}"


@contextmanager
def minio() -> Iterator[tuple[Server, str]]:
    port, secret = free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "data/pictures").mkdir(parents=True)
        credentials = Path(home, "credentials")
        credentials.write_text(f"aws_access_key_id=bench\naws_secret_access_key={secret}\n")
        settings = {"HOME": home, "MINIO_ROOT_USER": "bench", "MINIO_ROOT_PASSWORD": secret}
        settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        with running([program("minio"), "server", "--address", f"{HOST}:{port}", f"{home}/data"], port, settings) as it:
            time.sleep(1)
            yield it, f"s3://pictures endpoint=http://{HOST}:{port} credentials={credentials}"


def ask_all(name: str, replica: Server, store: Server | None) -> None:
    servers = [replica, store] if store else [replica]
    before = [server.settled_cpu_seconds() for server in servers]
    times, size = [], 0
    for number in range(PICTURES):
        started = time.perf_counter()
        size += len(get(replica, f"/{number}.jpg?{QUERY}"))
        times.append(time.perf_counter() - started)
    cpu = [(server.settled_cpu_seconds() - then) / PICTURES for server, then in zip(servers, before, strict=True)]
    figures = [f"{1000 * seconds:.2f}" for seconds in (statistics.median(times), *cpu)]
    row(name, *(figures + ["-"])[:3], f"{size / PICTURES / 1000:.0f}")


def stores(options: Options) -> None:
    """What a picture costs, when it is made and when it is found in a store"""
    with origin(endless(options.set)) as port, valkey() as (quick, redis), minio() as (durable, s3):

        def start(directives: str) -> AbstractContextManager[Server]:
            return nginx(port, "", f"sendfile on; image_transform on; {directives}")

        lease = f"image_lease {redis};"
        head("The picture is", "Median, ms", "nginx's CPU, ms", "The store's CPU, ms", "kB")
        with start("") as alone:
            ask_all("Made, with no store", alone, None)
            ask_all("In the local cache", alone, None)
        with start(f"{lease} image_store {redis}; image_store {s3};") as maker:
            ask_all("Made, and written to both", maker, None)
        with start(f"{lease} image_store {redis};") as reader:
            ask_all("In Valkey", reader, quick)
        with start(f"image_store {s3};") as reader:
            ask_all("In MinIO", reader, durable)
