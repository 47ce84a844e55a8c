"""An origin that counts the fetches in flight, and can flap."""

import asyncio
import math
import random
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field

from servers import HOST

ESTABLISHED = b"\1"
MISDEEDS = ["500", "503", "reset", "garbage", "cut"] * 4 + ["stall"]


@dataclass(frozen=True)
class Resource:
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"Cache-Control": "max-age=3600"})
    status: int = 200
    is_chunked: bool = False


class Origin:
    def __init__(self, find: Callable[[str, dict[str, str]], Resource], seed: int) -> None:
        """`find` takes a path, and the request's headers by their names in lower case."""
        self.find, self.random = find, random.Random(seed)
        self.is_flapping = False
        self.fetches = self.peak = 0
        self.in_flight: set[asyncio.StreamWriter] = set()
        # By path: when the last misdeed was over, and how many are not.
        self.wronged: dict[str, tuple[float, int]] = {}

    def has_wronged(self, path: str, since: float) -> bool:
        ended, ongoing = self.wronged.get(path, (-math.inf, 0))
        return ongoing > 0 or ended >= since

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[int]:
        with closing(await asyncio.start_server(self.serve, HOST, 0, backlog=1024)) as server:
            yield server.sockets[0].getsockname()[1]

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
            path = first.split()[1]
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            response = respond(self.find(path, headers), headers.get("if-none-match"))
            self.count(writer)
            try:
                await asyncio.sleep(self.random.expovariate(1 / 0.02))
                if self.is_flapping and self.random.random() < 0.7:
                    await self.misbehave(path, response, reader, writer)
                else:
                    await send(response, writer)
            finally:
                self.in_flight.discard(writer)

    def count(self, writer: asyncio.StreamWriter) -> None:
        """Asks the kernel which fetches nginx has hung up on, since this process may not have noticed yet."""
        self.fetches += 1
        self.in_flight = set(filter(is_connected, self.in_flight | {writer}))
        self.peak = max(self.peak, len(self.in_flight))

    async def misbehave(
        self, path: str, response: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        def note(change: int) -> None:
            self.wronged[path] = time.monotonic(), self.wronged.get(path, (0, 0))[1] + change

        note(+1)
        try:
            match self.random.choice(MISDEEDS):
                case "reset":
                    writer.transport.abort()
                case "garbage":
                    writer.write(b"HTTP/1.1 200 OK\r\nnot a\0header\r\n\r\n")
                case "cut":
                    await send(response[: self.random.randrange(1, len(response) - 5)], writer)
                case "stall":
                    await reader.read()
                case status:
                    writer.write(respond(Resource(b"down", {}, int(status)), None))
        finally:
            note(-1)


def is_connected(writer: asyncio.StreamWriter) -> bool:
    connection = writer.get_extra_info("socket")
    return not writer.is_closing() and connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == ESTABLISHED


def respond(resource: Resource, validator: str | None) -> bytes:
    status, body, headers = resource.status, resource.body, resource.headers | {"Connection": "close"}
    if validator and validator == headers.get("ETag"):
        status, body = 304, b""
    elif resource.is_chunked:
        headers["Transfer-Encoding"], body = "chunked", b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    else:
        headers["Content-Length"] = str(len(body))
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Soak\r\n{lines}\r\n".encode() + body


async def send(response: bytes, writer: asyncio.StreamWriter) -> None:
    """Does not yield after the last byte, so that the fetch is off the count before its slot can be used again."""
    writer.transport.set_write_buffer_limits(0)
    writer.write(memoryview(response)[:-1])
    await writer.drain()
    writer.write(response[-1:])
