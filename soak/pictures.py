"""Pictures that say which they are: sixteen cells, light or dark, that survive any resize and any codec."""

import hashlib
import io
import random
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageOps

DARK, LIGHT = (20, 40, 120), (250, 220, 130)
TOLERANCE = 40

Image.MAX_IMAGE_PIXELS = None


@dataclass(frozen=True)
class Picture:
    data: bytes
    size: tuple[int, int]
    mark: int
    frames: int = 1


@dataclass(frozen=True)
class Sight:
    """What a decoder that is not the module's sees."""

    media_type: str | None
    size: tuple[int, int]
    frames: int
    mark: int | None


def draw(mark: int, size: tuple[int, int], mode: str = "RGB", grain: float = 0.1) -> Image.Image:
    cells = Image.new("RGB", (4, 4))
    cells.putdata([LIGHT if mark >> bit & 1 else DARK for bit in range(16)])
    image = cells.resize(size, Image.Resampling.NEAREST)
    if grain:
        noise = Image.frombytes("RGB", size, random.Random(mark).randbytes(size[0] * size[1] * 3))
        image = Image.blend(image, noise, grain)
    if mode == "RGBA":
        image.putalpha(240)
    return image.convert(mode)


def encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def mark_of(number: int) -> int:
    """Each number below 65,536 has its own."""
    return (number * 40503 + 12345) % 65536


def make(number: int, size: tuple[int, int], kind: str, mode: str = "RGB", frames: int = 1, **options: Any) -> Picture:
    mark = mark_of(number)
    image = draw(mark, size, mode, options.pop("grain", 0.1))
    if frames > 1:
        later = [draw((mark + frame) % 65536, size, mode) for frame in range(1, frames)]
        options |= {"save_all": True, "append_images": later, "duration": 100}
    return Picture(encode(image, kind, **options), size, mark, frames)


_seen: dict[tuple[bytes, bool], Sight] = {}


def look(data: bytes, is_mirrored: bool) -> Sight:
    """Decodes every frame. Raises OSError, SyntaxError or ValueError if the file is not whole."""
    key = hashlib.sha1(data).digest(), is_mirrored
    if key not in _seen:
        with Image.open(io.BytesIO(data)) as image:
            small = image.convert("RGB").resize((12, 12), Image.Resampling.BOX)
            frames = getattr(image, "n_frames", 1)
            image.seek(frames - 1)
            image.load()
            mark = _read(ImageOps.mirror(small) if is_mirrored else small)
            _seen[key] = Sight(image.get_format_mimetype(), image.size, frames, mark)
    return _seen[key]


def _read(small: Image.Image) -> int | None:
    """None if a cell has neither colour."""
    pixels, mark = small.tobytes(), 0
    for bit in range(16):
        at = 3 * (12 * (bit // 4 * 3 + 1) + bit % 4 * 3 + 1)
        colour = LIGHT if pixels[at] > 128 else DARK
        if any(abs(got - wanted) > TOLERANCE for got, wanted in zip(pixels[at : at + 3], colour, strict=True)):
            return None
        mark |= (colour == LIGHT) << bit
    return mark
