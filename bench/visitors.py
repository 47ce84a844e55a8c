"""Clients that ask on their own schedule, whether or not earlier requests have been answered."""

import asyncio
import math
import random
import socket
import struct
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from servers import HOST, Server

# Linux's number, which Python does not name. Each read then tells when its last bytes reached the socket.
SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("ll")


@dataclass(frozen=True)
class Answer:
    status: int
    bytes: int
    # From just before the request is sent until the kernel has the last byte, however late this process then wakes.
    seconds: float


def percentile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * share) - 1]


async def arrivals(rate: float, seconds: float) -> AsyncIterator[float]:
    """Wakes at random, `rate` times a second and the same in each run. It gives the seconds by which it is late."""
    draw, due = random.Random(1), time.monotonic()
    end = due + seconds
    while (due := due + draw.expovariate(rate)) < end:
        await asyncio.sleep(due - time.monotonic())
        yield time.monotonic() - due


class Visitors:
    """Each request takes the kept connection that has been idle for longest, or else opens one."""

    def __init__(self, server: Server) -> None:
        self.address = HOST, server.port
        self.idle: list[socket.socket] = []
        self.buffer = bytearray(1 << 18)

    def hang_up(self) -> None:
        while self.idle:
            self.idle.pop().close()

    async def _connect(self) -> socket.socket:
        connection = socket.socket()
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        await asyncio.get_running_loop().sock_connect(connection, self.address)
        return connection

    async def _read(self, connection: socket.socket) -> tuple[int, int]:
        """How many bytes it put in the buffer, and when they came."""
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(connection, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(connection)
        count, stamps, _, _ = connection.recvmsg_into([self.buffer], socket.CMSG_SPACE(TIMESPEC.size))
        if not count:
            raise ConnectionError("the server closed a connection")
        # The kernel begins to stamp a moment after the first socket asks for it.
        seconds, nanoseconds = TIMESPEC.unpack(stamps[0][2]) if stamps else (0, time.time_ns())
        return count, seconds * 10**9 + nanoseconds

    async def get(self, path: str) -> Answer:
        connection = self.idle.pop(0) if self.idle else await self._connect()
        request, start = f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode(), b""
        sent = time.time_ns()
        connection.sendall(request)
        while b"\r\n\r\n" not in start:
            count, arrived = await self._read(connection)
            start += self.buffer[:count]
        head, _, body = start.partition(b"\r\n\r\n")
        head = head.lower()
        length = int(head.split(b"content-length:")[1].split()[0])
        missing = length - len(body)
        while missing:
            count, arrived = await self._read(connection)
            missing -= count
        if b"connection: close" in head:
            connection.close()
        else:
            self.idle.append(connection)
        return Answer(int(head.split()[1]), length, (arrived - sent) / 1e9)
