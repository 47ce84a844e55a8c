"""The width benchmark's sources. sharp makes each from one photograph or from a drawing, when a case first needs it."""

import json
from dataclasses import asdict, dataclass, field
from urllib.parse import quote

import width_drawings as drawings

Call = tuple[object, ...]
PHOTOGRAPH = "photograph.jpg"
FRAMES = 30


@dataclass(frozen=True)
class Work:
    """What sharp is asked to do."""

    input: str | list[str]
    calls: list[Call]
    options: dict[str, object] = field(default_factory=dict)

    def path(self) -> str:
        return f"/?work={quote(json.dumps(asdict(self)))}"

    def files(self) -> list[str]:
        """The names of all that it reads."""
        overlays = [part["input"] for call in self.calls for part in call if isinstance(part, dict) and "input" in part]
        return [*([self.input] if isinstance(self.input, str) else self.input), *overlays]


def _tiff(compression: str, **more: object) -> Call:
    return ("tiff", {"compression": compression, **more})


JPEG: Call = ("jpeg", {"quality": 90, "chromaSubsampling": "4:2:0"})
PNG: Call = ("png", {"adaptiveFiltering": True})
WEBP: Call = ("webp", {"quality": 85, "effort": 1})
AVIF: Call = ("avif", {"quality": 60, "effort": 0, "chromaSubsampling": "4:2:0"})
GIF: Call = ("gif", {"effort": 1})
GREY: Call = ("toColourspace", "b-w")
DEEP: Call = ("toColourspace", "rgb16")
CUT: Call = ("composite", {"input": "outline.svg", "blend": "dest-in"})

# Each at 2000x1500.
KINDS: dict[str, list[Call]] = {
    "baseline.jpg": [JPEG],
    "444.jpg": [("jpeg", {"quality": 90, "chromaSubsampling": "4:4:4"})],
    "progressive.jpg": [("jpeg", {"quality": 90, "progressive": True})],
    "grey.jpg": [GREY, JPEG],
    "cmyk.jpg": [("toColourspace", "cmyk"), ("withIccProfile", "cmyk"), JPEG],
    "p3.jpg": [("withIccProfile", "p3"), JPEG],
    "sideways.jpg": [("withMetadata", {"orientation": 6}), JPEG],
    "rgb.png": [PNG],
    "unfiltered.png": [("png",)],
    "rgba.png": [CUT, PNG],
    "grey.png": [GREY, PNG],
    "grey-alpha.png": [CUT, GREY, PNG],
    "16-bit.png": [DEEP, PNG],
    "interlaced.png": [("png", {"adaptiveFiltering": True, "progressive": True})],
    "palette.png": [("png", {"palette": True, "effort": 1})],
    "palette-alpha.png": [CUT, ("png", {"palette": True, "effort": 1})],
    "1-bit.png": [("threshold",), ("png", {"colours": 2, "effort": 1})],
    "lossy.webp": [WEBP],
    "alpha.webp": [CUT, WEBP],
    "lossless.webp": [("webp", {"lossless": True, "effort": 1})],
    "still.gif": [GIF],
    "420.avif": [AVIF],
    "444.avif": [("avif", {"quality": 60, "effort": 0})],
    "10-bit.avif": [("avif", {"quality": 60, "effort": 0, "bitdepth": 10})],
    "alpha.avif": [CUT, AVIF],
    "plain.tif": [_tiff("none")],
    "lzw.tif": [_tiff("lzw")],
    "deflate.tif": [_tiff("deflate")],
    "packbits.tif": [_tiff("packbits")],
    "jpeg.tif": [_tiff("jpeg")],
    "tiled.tif": [_tiff("deflate", tile=True)],
    "alpha.tif": [CUT, _tiff("lzw")],
    "16-bit.tif": [DEEP, _tiff("none")],
    "cmyk.tif": [("toColourspace", "cmyk"), ("withIccProfile", "cmyk"), _tiff("lzw")],
    "fax.tif": [("threshold",), GREY, _tiff("ccittfax4", bitdepth=1)],
}

WRITERS: dict[str, Call] = {
    "jpg": JPEG,
    "png": ("png", {"adaptiveFiltering": True, "compressionLevel": 2}),
    "webp": ("webp", {"quality": 85, "effort": 0}),
    "avif": AVIF,
    "gif": GIF,
    "tif": _tiff("lzw"),
}

SIZES = {"32px": (32, 32), "256px": (256, 192), "1mp": (1152, 864), "10mp": (3648, 2736), "100mp": (11520, 8640)}


def _sized(width: int, height: int, *calls: Call) -> Work:
    """Beyond 2000x1500 the photograph repeats, so that a pixel of any size is as much work."""
    margins = {"right": max(width - 2000, 0), "bottom": max(height - 1500, 0), "extendWith": "mirror"}
    return Work(PHOTOGRAPH, [("resize", min(width, 2000), min(height, 1500)), ("extend", margins), *calls])


def _animation(name: str, frame_type: str, writer: Call) -> Work:
    frames = [f"{name}-{index}.{frame_type}" for index in range(FRAMES)]
    return Work(frames, [writer], {"join": {"animated": True}})


SOURCES: dict[str, Work | str] = {
    **{name: _sized(2000, 1500, *calls) for name, calls in KINDS.items()},
    **{f"{name}.{kind}": _sized(*size, writer) for name, size in SIZES.items() for kind, writer in WRITERS.items()},
    "outline.svg": drawings.outline(2000, 1500),
    "screenshot.svg": drawings.screenshot(),
    "graphic.svg": drawings.graphic(),
    "screenshot.png": Work("screenshot.svg", [("removeAlpha",), PNG]),
    "graphic.png": Work("graphic.svg", [PNG]),
    "chart.png": Work("screenshot.png", [("png", {"palette": True, "dither": 0, "effort": 1})]),
    "mark.png": Work("graphic.svg", [("resize", 256), PNG]),
    "bordered.jpg": _sized(1800, 1300, ("extend", {"top": 99, "left": 99, "right": 99, "background": "#fff"}), JPEG),
    **{f"sticker-{index}.svg": drawings.sticker(index / FRAMES) for index in range(FRAMES)},
    **{
        f"film-{index}.png": Work(
            "1mp.jpg", [("extract", {"left": 7 * index, "top": 200 + 3 * index, "width": 640, "height": 360}), ("png",)]
        )
        for index in range(FRAMES)
    },
    "sticker.gif": _animation("sticker", "svg", GIF),
    "sticker.webp": _animation("sticker", "svg", WEBP),
    "film.gif": _animation("film", "png", GIF),
    "film.webp": _animation("film", "png", WEBP),
}
