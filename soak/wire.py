"""Clients for HTTP/1.1 and HTTP/2. Cancelling a request closes its connection, or resets its stream."""

import asyncio
import socket
from contextlib import closing, suppress
from dataclasses import dataclass, field

import aiohttp
from h2 import events
from h2.connection import H2Connection
from h2.exceptions import ProtocolError

from servers import HOST


@dataclass
class Reply:
    """A status of 0 is none at all. The names of the headers are in lower case."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    is_whole: bool = False


class Http1:
    """A client that is `slow` has a small window, and pauses between reads."""

    def __init__(self, port: int, slow: bool = False) -> None:
        def connect(address: aiohttp.AddrInfoType) -> socket.socket:
            connection = socket.socket(*address[:3])
            if slow:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
            return connection

        self.base, self.pause = f"http://{HOST}:{port}", 0.02 if slow else 0
        connector = aiohttp.TCPConnector(limit=0, socket_factory=connect)
        timeout, buffer = aiohttp.ClientTimeout(), 8192 if slow else 1 << 18
        self.session = aiohttp.ClientSession(connector=connector, timeout=timeout, read_bufsize=buffer)

    async def ask(self, method: str, url: str, headers: dict[str, str]) -> Reply:
        reply = Reply()
        with suppress(aiohttp.ClientError):
            async with self.session.request(method, self.base + url, headers=headers) as response:
                reply.status = response.status
                reply.headers = {name.lower(): value for name, value in response.headers.items()}
                async for piece in response.content.iter_any():
                    reply.body += piece
                    if self.pause:
                        await asyncio.sleep(self.pause)
            reply.is_whole = True
        return reply

    async def close(self) -> None:
        await self.session.close()


class Connection:
    """One HTTP/2 connection."""

    STREAMS = 100

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer, self.state = writer, H2Connection()
        self.streams: dict[int, tuple[Reply, asyncio.Event]] = {}
        self.is_open = True
        self.state.initiate_connection()
        self.state.increment_flow_control_window(1 << 24)
        self.reading = asyncio.create_task(self.read(reader))

    def has_room(self) -> bool:
        return self.is_open and len(self.streams) < self.STREAMS

    async def ask(self, method: str, url: str, headers: dict[str, str]) -> Reply:
        stream, reply, ended = self.state.get_next_available_stream_id(), Reply(), asyncio.Event()
        target = {":method": method, ":scheme": "http", ":authority": HOST, ":path": url}
        self.state.send_headers(stream, list((target | headers).items()), end_stream=True)
        self.streams[stream] = reply, ended
        self.flush()
        try:
            await ended.wait()
        finally:
            del self.streams[stream]
            if not ended.is_set():
                self.state.reset_stream(stream)
                self.flush()
        return reply

    def flush(self) -> None:
        if (data := self.state.data_to_send()) and not self.writer.is_closing():
            self.writer.write(data)

    async def read(self, reader: asyncio.StreamReader) -> None:
        try:
            with closing(self.writer), suppress(ConnectionError):
                while True:
                    head = await reader.readexactly(9)
                    frame = head + await reader.readexactly(int.from_bytes(head[:3]))
                    # After a GOAWAY nginx finishes the streams that it has, but h2 would read no more of them.
                    if head[3] == 7:
                        self.is_open = False
                        continue
                    for event in self.state.receive_data(frame):
                        self.heed(event)
                    self.flush()
        except (asyncio.IncompleteReadError, ProtocolError):
            pass
        finally:
            self.is_open = False
            for _, ended in self.streams.values():
                ended.set()

    def heed(self, event: events.Event) -> None:
        reply, ended = self.streams.get(getattr(event, "stream_id", 0)) or (Reply(), asyncio.Event())
        match event:
            case events.ResponseReceived():
                reply.headers = {name.decode(): value.decode() for name, value in event.headers}
                reply.status = int(reply.headers[":status"])
            case events.DataReceived():
                reply.body += event.data
                self.state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded():
                reply.is_whole = True
                ended.set()
            case events.StreamReset():
                ended.set()


class Http2:
    def __init__(self, port: int) -> None:
        self.port, self.dialling = port, asyncio.Lock()
        self.connections: list[Connection] = []

    async def ask(self, method: str, url: str, headers: dict[str, str]) -> Reply:
        async with self.dialling:
            self.connections = [each for each in self.connections if not each.reading.done()]
            connection = next(filter(Connection.has_room, self.connections), None)
            if not connection:
                try:
                    connection = Connection(*await asyncio.open_connection(HOST, self.port))
                except ConnectionError:
                    return Reply()
                self.connections.append(connection)
        return await connection.ask(method, url, headers)

    async def close(self) -> None:
        for connection in self.connections:
            connection.writer.close()
            await connection.reading
