"""Scores a resized picture by SSIMULACRA2. Scores are kept in target/bench, so that no result is scored twice."""

import hashlib
import struct
import subprocess
from pathlib import Path

import tools

SIGNATURES = {"jpeg": (0, b"\xff\xd8"), "webp": (8, b"WEBP"), "avif": (4, b"ftypavif"), "png": (0, b"\x89PNG")}


def is_format(body: bytes, name: str) -> bool:
    offset, signature = SIGNATURES[name]
    return body.startswith(signature, offset)


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _decoded(data: bytes) -> tuple[Path, int, int]:
    """A file of its upright sRGB pixels, its width and its height."""
    raw = tools.folder("scores") / f"{_name(data)}.rgba"
    if not raw.exists():
        pixels = subprocess.check_output(tools.node(tools.BENCH / "sharp/decode.mjs"), input=data)
        raw.with_suffix(".new").write_bytes(pixels)
        raw.with_suffix(".new").rename(raw)
    with raw.open("rb") as file:
        width, height = struct.unpack("<II", file.read(8))
    return raw, width, height


def score(source: bytes, body: bytes, width: int) -> float:
    """The better of two: against a resize in sRGB values, and against one in linear light.

    The two ways give different pictures, and each scores badly against the other's reference.
    """
    saved = tools.folder("scores") / f"{_name(source)}-{_name(body)}-{width}.score"
    if not saved.exists():
        (whole, source_width, source_height), (raw, w, h) = _decoded(source), _decoded(body)
        try:
            if w != min(width, source_width) or abs(h - source_height * w / source_width) > 1:
                raise SystemExit(f"{source_width}x{source_height} at width {width} came back as {w}x{h}")
            saved.write_bytes(subprocess.check_output([tools.scorer(), whole, raw]))
        finally:
            raw.unlink()
    return max(map(float, saved.read_text().split()))
