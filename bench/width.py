"""Cold transforms of every format, operation, dialect and size through nginx, beside sharp."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

import contestants
import corpus
import report
import tools
from clients import get
from contestants import Cost
from options import Options, chosen
from servers import Server
from width_cases import CASES, Case
from width_sources import PHOTOGRAPH, SOURCES, Work

SHARP = tools.BENCH / "width_sharp.mjs"
# A case is not repeated once sharp has spent this long on it.
ENOUGH_MS = 1000
# A process keeps some of the memory that it once needed, so each case of these groups gets new ones.
GROWING = ("1mp", "10mp", "100mp")


@dataclass(frozen=True)
class Result:
    case: Case
    ours: Cost
    sharp: Cost

    @property
    def cpu(self) -> float:
        return self.ours.cpu_ms / self.sharp.cpu_ms

    @property
    def size(self) -> float:
        return len(self.ours.bodies[0]) / len(self.sharp.bodies[0])


def _make(name: str, sources: Path, sharp: Server) -> None:
    if (sources / name).exists():
        return
    if isinstance(recipe := SOURCES[name], str):
        content = recipe.encode()
    else:
        for needed in recipe.files():
            _make(needed, sources, sharp)
        content = get(sharp, recipe.path())
    (sources / "partial").write_bytes(content)
    (sources / "partial").rename(sources / name)


def _sources(cases: list[Case], photographs: str) -> Path:
    """A directory with all that the cases read. It is kept for the next run."""
    if not (large := corpus.pictures(photographs, "large-*.jpg")):
        raise SystemExit(f"{photographs} has no large-*.jpg")
    photograph = max(large, key=lambda path: path.stat().st_size)
    sources = tools.folder(f"width/{photograph.stem}")
    shutil.copyfile(photograph, sources / PHOTOGRAPH)
    with contestants.sharp(sources, SHARP) as sharp:
        for name in ["mark.png", *(name for case in cases for name in case.work.files())]:
            _make(name, sources, sharp)
    return sources


def _check(result: Result, www: Path, sharp: Server) -> None:
    """Both must have made the same kind of picture. They round a turned or trimmed size differently."""
    shapes = []
    for cost in (result.ours, result.sharp):
        (www / "result").write_bytes(cost.bodies[0])
        metadata = json.loads(get(sharp, Work("result", []).path()))
        shapes.append((metadata["format"], metadata["width"], metadata["height"], metadata.get("pages", 1)))
    (kind, *numbers), (wanted_kind, *wanted) = shapes
    if kind != wanted_kind or any(abs(a - b) > 1 + b / 100 for a, b in zip(numbers, wanted, strict=True)):
        raise SystemExit(f"{result.case}: coldgate made {shapes[0]}, and sharp {shapes[1]}")


def _measure(cases: list[Case], sources: Path, repeat: int) -> Iterator[Result]:
    """With one pair of servers. The quickest turn of each counts."""
    files = "image_transform files; image_formats off;"
    with contestants.directory() as www:
        mark = shutil.copy(sources / "mark.png", www)
        locations = [f'location /marked/ {{ alias "{www}/"; {files} image_watermark "{mark}"; }}']
        for dialect in ("native", "keenpix", "next", "imgproxy"):
            locations.append(f'location /{dialect}/ {{ alias "{www}/"; {files} image_dialect {dialect}; }}')
        directives = f"image_max_bytes 500m; {' '.join(locations)}"
        with contestants.coldgate(www, directives) as nginx, contestants.sharp(www, SHARP) as sharp:

            def turn(case: Case) -> Result:
                source = sources / str(case.work.input)
                return Result(
                    case,
                    contestants.cold(nginx, www, source, lambda name: [case.url.format(name)]),
                    contestants.cold(sharp, www, source, lambda name: [replace(case.work, input=name).path()]),
                )

            for case in cases:
                turns = [turn(case)]
                while len(turns) < repeat and sum(result.sharp.cpu_ms for result in turns) < ENOUGH_MS:
                    turns.append(turn(case))
                _check(turns[0], www, sharp)
                ours = min((result.ours for result in turns), key=lambda cost: cost.cpu_ms)
                theirs = min((result.sharp for result in turns), key=lambda cost: cost.cpu_ms)
                yield Result(case, ours, theirs)


def _megabytes(cost: Cost) -> str:
    return f"{cost.peak_bytes / 1e6:.0f}"


def _print_cases(results: list[Result]) -> None:
    report.head("Case", "CPU ratio", "Bytes ratio", "CPU ms", "sharp's", "Peak MB", "sharp's")
    for result in sorted(results, key=lambda result: -result.cpu):
        costs = (result.ours, result.sharp)
        ratios = (f"{result.cpu:.2f}", f"{result.size:.2f}")
        report.row(str(result.case), *ratios, *(f"{cost.cpu_ms:.1f}" for cost in costs), *map(_megabytes, costs))


def _print_groups(results: list[Result]) -> None:
    report.head("Group", "Cases", "CPU, of sharp's", "Worst", "Bytes, of sharp's", "Worst")
    for group, members in groupby(results, lambda result: result.case.group):
        rows, cells = list(members), []
        for ratios in ({row.case.name: row.cpu for row in rows}, {row.case.name: row.size for row in rows}):
            worst = max(ratios, key=ratios.__getitem__)
            cells += [f"{geometric_mean(ratios.values()):.2f}", f"{ratios[worst]:.2f} (`{worst}`)"]
        report.row(group, str(len(rows)), *cells)


def _print_growth(results: list[Result]) -> None:
    costs = {(result.case.name, result.case.group): result.ours for result in results if result.case.group in GROWING}
    if costs:
        report.head("CPU ms / peak MB", *GROWING)
    for name in dict.fromkeys(name for name, _ in costs):
        row = (costs.get((name, group)) for group in GROWING)
        report.row(name, *(f"{cost.cpu_ms:.0f} / {_megabytes(cost)}" if cost else "" for cost in row))


def width(options: Options) -> None:
    """Every format, operation, dialect and size, beside sharp"""
    names = chosen(map(str, CASES), options.jobs)
    cases = [case for case in CASES if str(case) in names]
    sources = _sources(cases, options.set)
    results: list[Result] = []
    for batch, members in groupby(cases, lambda case: str(case) if case.group in GROWING else case.group):
        print(batch, file=sys.stderr)
        results += _measure(list(members), sources, options.repeat)
    _print_cases(results)
    _print_groups(results)
    _print_growth(results)
