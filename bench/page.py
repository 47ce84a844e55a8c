"""Loads a page of photographs that no cache has seen, over one HTTP/2 connection."""

import re
import subprocess
import time

from clients import ACCEPT
from contestants import coldgate_before
from corpus import endless
from options import Options
from report import head, row
from servers import HOST, origin

PICTURES, ORIGIN_DELAY = 60, 0.2
# Each width, with the parameters of the gate's zone.
LOADS = ((400, ""), (800, ""), (1280, ""), (1920, ""), (1280, "wait=5s"))


def page(options: Options) -> None:
    """When a cold page has all its 60 photographs, as AVIF"""
    with origin(endless(options.set), delay=ORIGIN_DELAY) as port:
        head("Width", "Zone", "The last answer, s", "Refused")
        for width, zone in LOADS:
            with coldgate_before(port, zone, listen="http2") as server:
                urls = [f"http://{HOST}:{server.port}/{number}.jpg?w={width}" for number in range(PICTURES)]
                started = time.monotonic()
                report = subprocess.check_output(
                    ["h2load", f"-n{PICTURES}", "-c1", f"-m{PICTURES}", "-H", f"accept: {ACCEPT}", *urls], text=True
                )
                seconds = time.monotonic() - started
            counts = re.search(r"status codes: (\d+) 2xx, 0 3xx, 0 4xx, (\d+) 5xx", report)
            if not counts or int(counts[1]) + int(counts[2]) != PICTURES:
                raise SystemExit(f"h2load met errors:\n{report}")
            row(str(width), f"`{zone}`" if zone else "Defaults", f"{seconds:.1f}", counts[2])
