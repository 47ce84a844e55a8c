"""Sources that would take more memory than there is: real ones of 50 MP, and small ones that say they are."""

import gzip
import struct
import zlib
from pathlib import Path
from typing import Any

from pictures import Picture, draw, encode, make, mark_of

SIZE = (8660, 5774)
REAL: dict[str, tuple[str, str, dict[str, Any]]] = {
    "photo.jpg": ("JPEG", "RGB", {"quality": 85}),
    "heavy.jpg": ("JPEG", "RGB", {"quality": 99, "grain": 0.2}),
    "progressive.jpg": ("JPEG", "RGB", {"progressive": True}),
    "progressive-444.jpg": ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
    "flat.png": ("PNG", "RGB", {"grain": 0}),
    "alpha.png": ("PNG", "RGBA", {"grain": 0}),
    "lossy.webp": ("WEBP", "RGB", {"grain": 0, "method": 0}),
    "lossless.webp": ("WEBP", "RGB", {"grain": 0, "method": 0, "lossless": True}),
    "flat.avif": ("AVIF", "RGB", {"grain": 0, "speed": 10}),
    "interlaced.gif": ("GIF", "P", {"grain": 0}),
    "strips.tiff": ("TIFF", "RGB", {"grain": 0, "compression": "tiff_adobe_deflate"}),
    "one-strip.tiff": ("TIFF", "RGB", {"grain": 0, "compression": "tiff_adobe_deflate", "strip_size": 1 << 30}),
}


def real(folder: Path) -> dict[str, Picture]:
    """They are kept in the folder, since they take a minute to make."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, (kind, mode, options)) in enumerate(REAL.items()):
        if not (folder / name).exists():
            (folder / "partial").write_bytes(make(number, SIZE, kind, mode, **options).data)
            (folder / "partial").rename(folder / name)
    return {name: Picture((folder / name).read_bytes(), SIZE, mark_of(number)) for number, name in enumerate(REAL)}


def liars() -> dict[str, bytes]:
    """Each is there bare, and padded so that its length does not give it away."""
    files = {"bomb.gz": gzip.compress(bytes(1 << 20)) * 1000}
    for side in (7000, 10_900, 16_000):
        for name, data in declaring(side).items():
            files[f"{side}-{name}"] = data
            files[f"{side}-padded-{name}"] = data + bytes(4 << 20)
    return files


def declaring(side: int) -> dict[str, bytes]:
    """Files of 72x56 pixels whose headers say that they are squares with this side."""
    small = draw(1, (72, 56))

    def lie(data: bytes, after: bytes, offset: int, text: bytes) -> bytes:
        at = data.index(after) + len(after) + offset
        return data[:at] + text + data[at + len(text) :]

    def both(form: str) -> bytes:
        return struct.pack(form, side, side)

    png = lie(encode(small, "PNG"), b"IHDR", 0, both(">II"))
    gif = lie(encode(small, "GIF"), b"GIF8", 2, both("<HH"))
    tiff = encode(small, "TIFF", compression="tiff_lzw")
    for tag in (256, 257, 278):
        tiff = lie(tiff, struct.pack("<HHI", tag, 3, 1), 0, struct.pack("<H", side))
    return {
        "baseline.jpg": lie(encode(small, "JPEG"), b"\xff\xc0", 3, both(">HH")),
        "progressive.jpg": lie(encode(small, "JPEG", progressive=True), b"\xff\xc2", 3, both(">HH")),
        "short.png": lie(png, b"IHDR", 13, struct.pack(">I", zlib.crc32(png[12:29]))),
        "short.gif": lie(gif, b",\0\0\0\0", 0, both("<HH")),
        "lossy.webp": lie(encode(small, "WEBP"), b"\x9d\x01\x2a", 0, both("<HH")),
        "lossless.webp": lie(encode(small, "WEBP", lossless=True), b"VP8L", 5, struct.pack("<I", (side - 1) * 16385)),
        "short.avif": lie(encode(small, "AVIF"), b"ispe", 4, both(">II")),
        "short.tiff": tiff,
        "short.bmp": lie(encode(small, "BMP"), b"BM", 16, both("<II")),
    }
