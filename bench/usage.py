"""The CPU time and memory of a process and all its descendants."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


def _read(path: Path) -> str:
    """Nothing, if its thread or process has just ended."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@dataclass(frozen=True)
class Tree:
    pid: int

    def pids(self) -> Iterator[int]:
        yield self.pid
        for children in Path(f"/proc/{self.pid}/task").glob("*/children"):
            for child in _read(children).split():
                yield from Tree(int(child)).pids()

    def cpu_seconds(self) -> float:
        """User and system time, that of threads which have ended included."""
        total = 0.0
        for pid in self.pids():
            with suppress(OSError):
                total += time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives
        return total

    def settled_cpu_seconds(self) -> float:
        """The same once it is idle, so that work which follows a response counts."""
        last, deadline = self.cpu_seconds(), time.monotonic() + 5
        while time.monotonic() < deadline:
            time.sleep(0.02)
            previous, last = last, self.cpu_seconds()
            if last - previous < 0.0001:
                break
        return last

    def reset_peak(self) -> None:
        for pid in self.pids():
            with suppress(FileNotFoundError, ProcessLookupError):
                Path(f"/proc/{pid}/clear_refs").write_text("5")

    def peak_bytes(self) -> int:
        """The sum of each process's highest resident size. A shared page counts once for each."""
        lines = (line for pid in self.pids() for line in _read(Path(f"/proc/{pid}/status")).splitlines())
        return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:"))

    def memfd_bytes(self) -> int:
        """What its files in memory hold now, each counted once. Unless they are mapped, no resident size shows them."""
        sizes = {}
        for descriptor in (path for pid in self.pids() for path in Path(f"/proc/{pid}/fd").glob("*")):
            with suppress(FileNotFoundError):
                if str(descriptor.readlink()).startswith("/memfd:"):
                    status = descriptor.stat()
                    sizes[status.st_ino] = status.st_blocks * 512
        return sum(sizes.values())
