"""What is done to nginx while it serves. Each takes about `seconds`."""

import asyncio
import errno
import os
import signal
from dataclasses import dataclass
from random import Random

from judge import Judge
from proxy import Proxy


@dataclass
class Harms:
    proxy: Proxy
    judge: Judge
    dice: Random

    async def flap(self, seconds: float) -> None:
        for _ in range(3):
            with self.judge.during("flap"):
                self.judge.origin.is_flapping = True
                await asyncio.sleep(seconds / 5)
                self.judge.origin.is_flapping = False
            await asyncio.sleep(seconds / 8)

    async def fill_disk(self, seconds: float) -> None:
        """Keeps taking the room that the cache manager makes."""
        ballast = self.proxy.inside("disk/ballast")
        with self.judge.during("full disk"), ballast.open("wb") as file:
            for _ in range(10):
                await asyncio.to_thread(take_all_room, file.fileno())
                await asyncio.sleep(seconds / 10)
            ballast.unlink()

    async def kill(self, seconds: float) -> None:
        victim = self.dice.choice(self.proxy.workers())
        with self.judge.during("kill"):
            self.judge.killed.append(victim)
            os.kill(victim, signal.SIGKILL)
        await asyncio.sleep(seconds)

    async def reload(self, seconds: float) -> None:
        # An old worker closes a kept connection when it has finished the response on it.
        with self.judge.during("reload", lingers=5):
            self.proxy.reload()
        await asyncio.sleep(seconds)


def take_all_room(file: int) -> None:
    try:
        while True:
            os.write(file, bytes(1 << 20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
