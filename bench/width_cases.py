"""The width benchmark's cases: a URL for coldgate, and the calls with which sharp does the same."""

from collections.abc import Iterator
from dataclasses import dataclass

from width_sources import KINDS, SIZES, WRITERS, Call, Work

# sharp's defaults, but for the qualities, and for AVIF the effort and chroma that image servers choose.
OUTPUTS: dict[str, Call] = {
    "jpeg": ("jpeg", {"quality": 80}),
    "webp": ("webp", {"quality": 75}),
    "avif": ("avif", {"quality": 50, "effort": 3, "chromaSubsampling": "4:2:0"}),
    "png": ("png",),
    "gif": ("gif",),
}


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    # With `{}` for the source's name.
    url: str
    work: Work

    def __str__(self) -> str:
        return f"{self.group}/{self.name}"


def _width(pixels: int, **more: object) -> Call:
    return ("resize", {"width": pixels, "withoutEnlargement": True, **more})


def _case(group: str, name: str, source: str, query: str, calls: list[Call], output: str = "jpeg") -> Case:
    flatten: list[Call] = [("flatten", {"background": "#fff"})] if output == "jpeg" else []
    options: dict[str, object] = {"autoOrient": True, "animated": group == "animation" and output != "jpeg"}
    work = Work(source, [*flatten, *calls, OUTPUTS[output]], options)
    return Case(group, name, f"/native/{{}}?{query}&fmt={output}", work)


def _resized(group: str, name: str, source: str, width: int, output: str = "jpeg") -> Case:
    return _case(group, name, source, f"w={width}", [_width(width)], output)


def _formats() -> Iterator[Case]:
    for source in [*KINDS, "screenshot.png", "graphic.png"]:
        yield _resized("input", source, source, 640)
    subjects = {"photo": "baseline.jpg", "cutout": "rgba.png", "screenshot": "screenshot.png", "graphic": "graphic.png"}
    for output in OUTPUTS:
        for subject, source in subjects.items():
            yield _resized("output", f"{subject}-{output}", source, 800, output)
    # `flop` keeps coldgate from answering with the source itself.
    for source in ("screenshot.png", "graphic.png", "chart.png", "1-bit.png"):
        yield _case("output", f"whole-{source}", source, "flop", [("flop",)], "png")


def _box(**more: object) -> Call:
    return _width(800, height=800, **more)


def _margins(mode: str) -> Call:
    return ("extend", {**dict.fromkeys(("top", "right", "bottom", "left"), 100), "extendWith": mode, **GOLD})


GOLD = {"background": "gold"}
WIDE = _width(1280)

# Each with the size that it needs.
GEOMETRY: dict[str, list[Call]] = {
    **{f"w=800&h=800&fit={fit}": [_box(fit=fit)] for fit in ("cover", "fill", "inside", "outside")},
    "w=800&h=800&fit=contain&bg=gold": [_box(fit="contain", **GOLD)],
    **{f"w=800&h=800&position={way}": [_box(position=way)] for way in ("top", "entropy", "attention")},
    **{
        f"w=1280&kernel={kernel}": [_width(1280, kernel=kernel)]
        for kernel in ("nearest", "linear", "cubic", "mitchell", "lanczos2", "lanczos3", "mks2013", "mks2021")
    },
    "w=3000&enlarge": [("resize", 3000)],
    "w=1280&crop=200,200,1600,900": [("extract", {"left": 200, "top": 200, "width": 1600, "height": 900}), WIDE],
    "crop=900,100,300,300": [("extract", {"left": 900, "top": 100, "width": 300, "height": 300})],
    "w=1280&rotate=90": [("rotate", 90), WIDE],
    "w=1280&rotate=15&bg=gold": [("rotate", 15, GOLD), WIDE],
}

# Each after a resize to 1280 pixels.
EDITS: dict[str, list[Call]] = {
    **{name: [(name,)] for name in ("flip", "flop", "sharpen", "grayscale", "normalize")},
    **{f"extend=100&bg=gold&extendWith={mode}": [_margins(mode)] for mode in ("background", "copy", "mirror")},
    **{f"blur={sigma}": [("blur", sigma)] for sigma in (1, 3, 10, 50)},
    **{f"sharpen={sigma}": [("sharpen", {"sigma": sigma})] for sigma in (1, 5)},
    **{f"median={side}": [("median", side)] for side in (3, 5, 9)},
    **{f"{name}={by}": [("modulate", {name: by})] for name, by in (("brightness", 1.4), ("hue", 120))},
    "negate": [("negate", {"alpha": False})],
    "threshold=128": [("threshold", 128)],
    "tint=chocolate": [("tint", "chocolate")],
    "gamma=2.2": [("gamma", 2.2)],
}

TOGETHER = (
    "w=1280&flip&flop&rotate=15&bg=gold&gamma=2.2&extend=100&median=3&blur=3&hue=120&sharpen=1&normalize&tint=chocolate"
    "&negate"
)


def _operations() -> Iterator[Case]:
    for query, calls in GEOMETRY.items():
        yield _case("operation", query, "baseline.jpg", query, calls)
    for query, calls in EDITS.items():
        yield _case("operation", query, "baseline.jpg", f"w=1280&{query}", [WIDE, *calls])
    corner: Call = ("extract", {"left": 100, "top": 100, "width": 300, "height": 300})
    for source in ("rgb.png", "lzw.tif", "lossy.webp"):
        yield _case("operation", f"corner-of-{source}", source, "crop=100,100,300,300", [corner])
    yield _case("operation", "trim", "bordered.jpg", "w=1280&trim", [("trim",), WIDE])
    steps = "flip flop gamma=2.2 median=3 blur=3 hue=120 sharpen=1 normalize tint=chocolate negate".split()
    calls = [("rotate", 15, GOLD), WIDE, _margins("background"), *(call for step in steps for call in EDITS[step])]
    yield _case("operation", "together", "baseline.jpg", TOGETHER, calls)
    mark: Call = ("composite", {"input": "mark.png", "gravity": "southeast"})
    work = Work("baseline.jpg", [WIDE, mark, OUTPUTS["jpeg"]])
    yield Case("operation", "watermark", "/marked/{}?w=1280&fmt=jpeg", work)

    for query in ("blur=3", "sharpen=1", "median=3", "gamma=2.2", "grayscale"):
        yield _case("operation", f"alpha-{query}", "graphic.png", f"w=1280&{query}", [WIDE, *EDITS[query]], "png")
    turn: Call = ("rotate", 15, {"background": "#0000"})
    yield _case("operation", "alpha-rotate=15", "graphic.png", "w=1280&rotate=15", [turn, WIDE], "png")
    yield _case("operation", "alpha-trim", "graphic.png", "w=640&trim", [("trim",), _width(640)], "png")
    yield _case("operation", "flatten", "graphic.png", "w=1280&flatten&bg=gold", [("flatten", GOLD), WIDE], "png")


def _dialects() -> Iterator[Case]:
    """On a small source, where reading the URL counts most."""
    for name, url in {
        "native": "/native/{}?w=128",
        "keenpix": "/keenpix/{}?project=shop&w=128",
        "next": "/next/?url=%2F{}&w=128&q=75",
        "imgproxy": "/imgproxy/insecure/rs:fit:128:0/plain/local:///{}",
    }.items():
        yield Case("dialect", name, url, Work("256px.jpg", [_width(128), OUTPUTS["jpeg"]]))


def _animations() -> Iterator[Case]:
    for source in ("sticker.gif", "sticker.webp", "film.gif", "film.webp"):
        for output in ("gif", "webp", "jpeg"):
            yield _resized("animation", f"{source}-{output}", source, 320, output)


def _sizes() -> Iterator[Case]:
    for name, (width, _) in SIZES.items():
        for kind in WRITERS:
            # sharp takes minutes to write these two.
            if name != "100mp" or kind not in ("avif", "gif"):
                yield _resized(name, f"{kind}-to-thumbnail", f"{name}.{kind}", min(width // 2, 400))
        # A result that grows with its source.
        for output in OUTPUTS:
            if name != "100mp" or output in ("jpeg", "png"):
                yield _resized(name, f"jpg-to-third-{output}", f"{name}.jpg", width // 3, output)


CASES = [*_formats(), *_operations(), *_dialects(), *_animations(), *_sizes()]
