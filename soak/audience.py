"""Sends requests in all manners, and has each reply judged."""

import asyncio
import random
import time
from collections import Counter

from judge import Judge
from proxy import Proxy
from wants import Want
from wire import Http1, Http2

# Seconds after which a request counts as lost.
PATIENCE = 60


class Audience:
    """It is for one use: `leave` closes its connections."""

    def __init__(self, proxy: Proxy, judge: Judge, manners: Counter[str], dice: random.Random) -> None:
        self.http1, self.slow, self.http2 = Http1(proxy.port), Http1(proxy.port, slow=True), Http2(proxy.http2_port)
        self.judge, self.manners, self.dice = judge, manners, dice

    async def leave(self) -> None:
        for client in (self.http1, self.slow, self.http2):
            await client.close()

    async def ask_somehow(self, want: Want) -> None:
        is_slow = self.dice.random() < (0.5 if "/large/" in want.url else 0.01)
        client = self.slow if is_slow else self.http2 if self.dice.random() < 0.25 else self.http1
        self.manners["Slow readers" if is_slow else "HTTP/2" if client is self.http2 else "HTTP/1.1"] += 1
        await self.ask(want, client, self.dice.uniform(0, 0.06) if self.dice.random() < 0.1 else None)

    async def ask(self, want: Want, client: Http1 | Http2, abort_after: float | None = None) -> None:
        asked = time.monotonic()
        try:
            async with asyncio.timeout(abort_after or PATIENCE):
                reply = await client.ask(want.method, want.url, want.headers)
        except TimeoutError:
            self.judge.outcomes["Aborted by the client" if abort_after else "Faults"] += 1
            if not abort_after:
                self.judge.fail(f"{want.url} was not answered in {PATIENCE} s")
            return
        flaw = None
        if reply.is_whole and reply.status in want.statuses:
            # Decoding a large picture would hold up the origin.
            flaw = await asyncio.to_thread(want.flaw, reply) if len(reply.body) > 1 << 18 else want.flaw(reply)
        self.judge.reply(want, reply, asked, flaw)


async def rest(proxy: Proxy, judge: Judge) -> None:
    """Waits until every slot, queue place and reservation is free."""
    deadline = time.monotonic() + PATIENCE
    while held := await asyncio.to_thread(proxy.held):
        if time.monotonic() > deadline:
            return judge.fail(f"still held after {PATIENCE} s without traffic: {held}")
        await asyncio.sleep(0.2)
