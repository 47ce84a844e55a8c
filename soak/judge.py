"""Whether a reply or a line of the log is in order, given the harm that was being done at the time."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from origin import Origin
from wants import Want
from wire import Reply

# The time that nginx may take to act on a signal or on an origin's answer, in seconds.
LAG = 2
ALARM = re.compile(r"\[(alert|crit|emerg)\]|panicked")


@dataclass
class Harm:
    name: str
    start: float
    end: float = float("inf")


@dataclass
class Judge:
    origin: Origin
    harms: list[Harm] = field(default_factory=list)
    killed: list[int] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    @contextmanager
    def during(self, name: str, lingers: float = 0) -> Iterator[None]:
        self.harms.append(harm := Harm(name, time.monotonic()))
        try:
            yield
        finally:
            harm.end = time.monotonic() + lingers

    def count(self, name: str) -> int:
        return sum(harm.name == name for harm in self.harms)

    def fail(self, fault: str) -> None:
        if len(self.faults) < 30:
            print(f"FAULT: {fault}", flush=True)
        self.faults.append(fault)

    def reply(self, want: Want, reply: Reply, asked: float, flaw: str | None) -> None:
        outcome = None if flaw else self.outcome(want, reply, asked)
        self.outcomes[outcome or "Faults"] += 1
        if not outcome:
            got = f"{reply.status} {reply.headers.get('x-gate', '')} {bytes(reply.body[:80])!r}"
            self.fail(f"{want.url} gave {flaw or got}{'' if reply.is_whole else ', cut off'}")

    def outcome(self, want: Want, reply: Reply, asked: float) -> str | None:
        """None if nothing explains the reply."""
        if reply.is_whole and reply.status in want.statuses:
            return "Right" if reply.status < 400 else f"{reply.status}, as expected"
        if reply.is_whole and reply.status == 503 and reply.headers.get("x-gate") == "REJECTED":
            is_proper = "retry-after" in reply.headers and reply.headers.get("cache-control") == "no-store"
            return "Refused by the gate" if is_proper else None
        harms = {harm.name for harm in self.harms if harm.end + LAG >= asked}
        is_wronged = self.origin.has_wronged(want.path, asked - LAG)
        if reply.is_whole:
            if reply.status >= 500 and is_wronged:
                return "5xx, as the origin failed that path"
            if reply.status == 422 and b"may crash its decoder" in reply.body and len(self.killed) > 1:
                return "422, as two workers were killed over that source"
        elif "kill" in harms:
            return "Cut off by a kill"
        elif "reload" in harms and not reply.status:
            return "Not taken, as a reload closed the connection"
        elif "full disk" in harms:
            return "Cut off as the disk filled up"
        elif is_wronged and want.path.startswith("/text/"):
            return "Cut off, as the origin cut it"
        return None

    def log(self, lines: list[str]) -> None:
        """Allows only what nginx itself says of the harm that has been done."""
        allowed = [rf"process {pid} exited on signal 9|was locked by {pid}$" for pid in self.killed]
        if self.killed:
            allowed.append("ignore long locked inactive cache entry")
        if self.count("full disk"):
            allowed.append(r"/disk/cache/.*(No space left on device|has written only)")
        for line in filter(ALARM.search, lines):
            if not any(re.search(pattern, line) for pattern in allowed):
                self.fail(f"the log has: {line}")
