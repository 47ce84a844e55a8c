"""The image servers that are compared. Each resizes the files of a directory or of an origin."""

import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError

import tools
from clients import get
from corpus import commented
from servers import HOST, Server, free_port, nginx, running

# The fastest of its settings that were found.
TUNED = {"PRESET": "fast", "OXIMG_RESIZE": "srgb", "OXIMG_DCT_MARGIN": "1.7", "OXIMG_OVERLAP": "0"}
# Where each server has a file at a width and in a format.
QUERY_URL = "/{file}?w={width}&fmt={format}"
OXIMG_URL = "/resize/{width}/0/{file}@{format}"


@contextmanager
def directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def coldgate(www: Path, directives: str = "") -> AbstractContextManager[Server]:
    """With an ordinary `worker_connections`, since nginx sets memory aside for each."""
    return nginx(None, "", f'root "{www}"; sendfile on; image_transform files; {directives}', connections=1024)


def coldgate_before(origin_port: int, zone: str = "", listen: str = "") -> AbstractContextManager[Server]:
    return nginx(origin_port, zone, "sendfile on; image_transform on;", listen)


@contextmanager
def sharp(www: Path, script: Path = tools.BENCH / "sharp/server.mjs") -> Iterator[Server]:
    port = free_port()
    with running([*tools.node(script), str(port), str(www)], port) as server:
        yield server


@contextmanager
def oximg(settings: dict[str, str]) -> Iterator[Server]:
    """The `settings` name its sources, by IMAGES_DIR or OXIMG_SOURCE_BASE_URL."""
    port = free_port()
    with running([str(tools.oximg())], port, {"OXIMG_BIND": HOST, "PORT": str(port)} | settings) as server:
        yield server


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    peak_bytes: int
    bodies: list[bytes]


def cold(server: Server, www: Path, source: Path, paths: Callable[[str], Sequence[str]]) -> Cost:
    """Asks at once for all the `paths` of a file name, which is that of a copy that the server has never seen."""
    token = uuid.uuid4().hex
    copy = www / f"{token}{source.suffix}"
    copy.write_bytes(commented(source.read_bytes(), token))
    wanted = paths(copy.name)
    try:
        server.reset_peak()
        before = server.cpu_seconds()
        with ThreadPoolExecutor(len(wanted)) as pool:
            bodies = list(pool.map(lambda path: get(server, path), wanted))
        kept = server.memfd_bytes()
        return Cost((server.settled_cpu_seconds() - before) * 1000, server.peak_bytes() + kept, bodies)
    except HTTPError as error:
        raise SystemExit(f"{source.name} as {error.url}: {error.code} {error.read(200)!r}") from error
    finally:
        copy.unlink()
