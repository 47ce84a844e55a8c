"""What the soak's origin holds. A path is `/MEDIUM/KIND/NUMBER`, and decides its own content."""

import random
from functools import lru_cache
from typing import Any

from origin import Resource
from pictures import Picture, make

# Format, mode and the encoder's options.
STYLES: list[tuple[str, str, dict[str, Any]]] = [
    *[("JPEG", "RGB", {})] * 4,
    ("JPEG", "RGB", {"progressive": True}),
    ("PNG", "RGB", {"grain": 0.01}),
    ("PNG", "RGBA", {"grain": 0.01}),
    ("WEBP", "RGB", {"method": 0}),
    ("AVIF", "RGB", {"speed": 10, "grain": 0}),
    ("GIF", "RGB", {"grain": 0}),
    ("WEBP", "RGB", {"frames": 3, "method": 0}),
    ("TIFF", "RGB", {"compression": "tiff_lzw", "grain": 0}),
]
NARROWEST = 640
CACHING = {"brief": "max-age=2", "private": "private"}


class Content:
    def __init__(self) -> None:
        self.pictures = [
            make(number, (NARROWEST + 8 * number, 480), kind, mode, **options)
            for number, (kind, mode, options) in enumerate(STYLES * 4)
        ]
        self.large = [
            make(100, (6000, 4000), "JPEG"),
            make(101, (4000, 3000), "JPEG", progressive=True),
            make(102, (4000, 3000), "PNG", "RGBA", grain=0),
        ]
        halves = [picture.data[: len(picture.data) // 2] for picture in self.pictures[: len(STYLES)]]
        self.broken = [*halves, b"<html>Not a picture</html>", random.Random(0).randbytes(5000), b"\xff\xd8\xff"]

    def picture(self, kind: str, number: int) -> Picture:
        pictures = self.large if kind == "large" else self.pictures
        return pictures[number % len(pictures)]

    def find(self, path: str, headers: dict[str, str]) -> Resource:
        _, medium, kind, digits = path.split("/")
        number = int(digits)
        if kind == "missing":
            return Resource(b"missing", {}, 404)
        if medium == "text":
            body = text(path, headers.get("x-user", "") if kind == "private" else "")
        elif kind == "broken":
            body = self.broken[number % len(self.broken)]
        else:
            body = self.picture(kind, number).data
        caching = {"Cache-Control": CACHING.get(kind, "max-age=3600"), "ETag": f'"{number}"'}
        return Resource(body, caching, is_chunked=number % 5 == 0)


@lru_cache(1024)
def text(path: str, user: str = "") -> bytes:
    """Bytes that no other path or user has."""
    noise = random.Random(f"{path} {user}")
    return noise.randbytes(noise.randrange(200_000, 800_000) if "/large/" in path else noise.randrange(100, 30_000))
