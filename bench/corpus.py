"""Two sets of photographs from Debian's wallpaper packages: `tune` to choose settings on, and `check` to quote.

None is in both. Each is 4:3, 8:5 or 16:9, so that heights are whole and nobody loses points for the way it rounds.
"""

import struct
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from tools import folder, run, unpacked

Recipe = Callable[[Path], None]

MASK = """<svg xmlns="http://www.w3.org/2000/svg" width="1600" height="1000"><rect width="1600" height="1000"/>
<path fill="#fff" d="M150 500C150 40 700 260 900 80S1560 380 1400 620 900 800 700 940 150 800 150 500"/></svg>"""
# One entry: Orientation is 6.
TURNED = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)


def _lomiri(name: str, release: str = "16.04") -> Path:
    return unpacked(f"lomiri-wallpapers-{release}") / f"usr/share/backgrounds/{name}.jpg"


def _mate(name: str) -> Path:
    return unpacked("mate-backgrounds") / f"usr/share/backgrounds/mate/{name}"


def _plasma(name: str) -> Path:
    return unpacked("plasma-workspace-wallpapers") / f"usr/share/wallpapers/{name}/contents/images/2560x1600.jpg"


def _segment(marker: int, content: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def _crop(source: Path, size: str, *options: str) -> Recipe:
    """Without loss. It is baseline, like a camera's file, unless an option says otherwise."""
    return lambda to: run("jpegtran", "-copy", "icc", "-crop", f"{size}+0+0", *options, "-outfile", to, source)


def _copy(source: Path) -> Recipe:
    return lambda to: run("cp", source, to)


def _cutout(source: Path) -> Recipe:
    """Inside a soft-edged shape, like a shop's picture of a product."""

    def make(to: Path) -> None:
        (to.parent / "mask.svg").write_text(MASK)
        run("vips", "extract_band", "mask.svg", "mask.v", "0", cwd=to.parent)
        run("vips", "thumbnail", source, "photo.v", "1600", cwd=to.parent)
        run("vips", "ifthenelse", "mask.v", "photo.v", "mask.v", "masked.v", cwd=to.parent)
        run("vips", "bandjoin", "masked.v mask.v", f"{to}[strip]", cwd=to.parent)

    return make


def _phone(source: Path) -> Recipe:
    """12 MP in Display P3, and turned by its EXIF."""

    def make(to: Path) -> None:
        run("vips", "icc_transform", source, "p3.jpg[Q=92,subsample-mode=on]", "p3", cwd=to.parent)
        _crop(to.parent / "p3.jpg", "4032x3024")(to)
        data = to.read_bytes()
        to.write_bytes(data[:2] + _segment(0xE1, TURNED) + data[2:])

    return make


def _tune() -> dict[str, Recipe]:
    return {
        "large-dragonfly.jpg": _crop(_lomiri("Dragonfly_by_Bolly"), "4224x3168"),
        "large-picos.jpg": _crop(_lomiri("picosdeeuropa_by_Aitzol_Berasategi"), "3264x2448"),
        "large-seeding.jpg": _crop(_lomiri("seeding_by_Clements_Engelhardt"), "5120x2880"),
        "progressive-aitzgorri.jpg": _crop(_lomiri("aitzgorri_by_Aitzol_Berasategi"), "3072x1920", "-progressive"),
        "medium-leaf.jpg": _crop(_plasma("FallenLeaf"), "1920x1200"),
        "medium-path.jpg": _crop(_plasma("Path"), "1920x1200"),
        "medium-ladybird.jpg": _crop(_mate("nature/LadyBird.jpg"), "1920x1200"),
        "alpha-cups.png": _cutout(_plasma("ColorfulCups")),
        "alpha-flow.png": _copy(_mate("abstract/Flow.png")),
        "phone-dragonfly.jpg": _phone(_lomiri("Dragonfly_by_Bolly")),
    }


def _check() -> dict[str, Recipe]:
    return {
        "large-kleiber.jpg": _crop(_lomiri("Kleiber_by_Lukas_Baubkus", "20.04"), "5888x3312"),
        "large-life.jpg": _crop(_lomiri("life_by_Aitzol_Berasategi"), "3072x1920"),
        "large-sunset.jpg": _crop(_lomiri("sunset_by_Aitzol_Berasategi"), "4224x2640"),
        "progressive-bridge.jpg": _crop(_lomiri("Bridge_by_Sander_Klootwijk"), "4352x2448", "-progressive"),
        "medium-glow.jpg": _crop(_plasma("EveningGlow"), "1920x1200"),
        "medium-standsout.jpg": _crop(_plasma("OneStandsOut"), "1920x1200"),
        "medium-water.jpg": _crop(_plasma("BytheWater"), "1920x1200"),
        "alpha-autumn.png": _cutout(_plasma("Autumn")),
        "alpha-gulp.png": _copy(_mate("abstract/Gulp.png")),
    }


SETS = {"tune": _tune, "check": _check}


def pictures(name: str, pattern: str = "*") -> list[Path]:
    """Those of a set, which is made if need be, or of a directory with files that are named in the same way."""
    home = folder("corpus") / name if name in SETS else Path(name)
    if name in SETS and not home.exists():
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            made = Path(scratch, name)
            made.mkdir()
            for file, make in SETS[name]().items():
                make(Path(scratch, file))
                Path(scratch, file).rename(made / file)
            made.rename(home)
    if not home.is_dir():
        raise SystemExit(f"{name} is neither a set ({', '.join(SETS)}) nor a directory")
    return sorted(path.resolve() for path in home.glob(pattern))


def commented(data: bytes, comment: str) -> bytes:
    """The same picture in other bytes, which no cache by content has seen."""
    if data.startswith(b"\x89PNG"):
        chunk = f"tEXtComment\0{comment}".encode()
        return data[:33] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    if not data.startswith(b"\xff\xd8"):
        # To AVIF this is a box to skip. WebP, GIF and TIFF ignore what follows their end.
        return data + struct.pack(">I", 8 + len(comment)) + b"free" + comment.encode()
    at = 2
    while 0xE0 <= data[at + 1] <= 0xEF:
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return data[:at] + _segment(0xFE, comment.encode()) + data[at:]


def endless(name: str) -> Callable[[str], bytes]:
    """For any path such as /12.jpg, one of a set's JPEGs, in bytes that no other path has."""
    photographs = [path.read_bytes() for path in pictures(name, "*.jpg")]
    if not photographs:
        raise SystemExit(f"{name} has no .jpg file")
    return lambda path: commented(photographs[int(Path(path).stem) % len(photographs)], path)
