"""Turns the figures of transforms into ratios, two tables and a chart."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean, mean

import chart
from report import head, row, save

OURS, SMALL, SHARP, OXIMG, TUNED_OXIMG = "coldgate", "coldgate, small", "sharp", "oximg", "tuned oximg"
PEERS = (TUNED_OXIMG, OXIMG, SHARP)
# A result is matched with a peer's at up to this many times its bytes, and this many points less.
MOST_BYTES, MOST_LOSS = {OURS: 1.03, SMALL: 1.0}, 1.0


@dataclass(frozen=True)
class Figures:
    """Of one contestant, job and source."""

    cpu_ms: float
    peak_bytes: int
    bytes: float
    score: float | None


# One job's figures: for each contestant, those of each source.
Results = dict[str, list[Figures]]


def _cpu_ms(files: list[Figures]) -> float:
    return mean(file.cpu_ms for file in files)


def _peak(files: list[Figures]) -> int:
    return max(file.peak_bytes for file in files)


def _score(files: list[Figures]) -> float | None:
    scores = [file.score for file in files if file.score is not None]
    return mean(scores) if scores else None


@dataclass(frozen=True)
class Ratios:
    """CPU and bytes are geometric means over the sources, so that no one source decides."""

    cpu: float
    bytes: float
    score: float | None

    @staticmethod
    def of(ours: list[Figures], theirs: list[Figures]) -> "Ratios":
        pairs, score, other = list(zip(ours, theirs, strict=True)), _score(ours), _score(theirs)
        return Ratios(
            geometric_mean(a.cpu_ms / b.cpu_ms for a, b in pairs),
            geometric_mean(a.bytes / b.bytes for a, b in pairs),
            None if score is None or other is None else score - other,
        )

    def matched(self, ours: str) -> str:
        if self.bytes > MOST_BYTES[ours]:
            return "no"
        return "?" if self.score is None else "yes" if self.score >= -MOST_LOSS else "no"

    def cells(self) -> list[str]:
        return [f"{self.cpu:.2f}", f"{self.bytes:.3f}", "" if self.score is None else f"{self.score:+.1f}"]


def print_head() -> None:
    print("\nRatios are coldgate's to the row's server, but those of `image_effort small` are its own to sharp.")
    head("Job", "Server", "CPU, ms", "kB", "Score", "Peak, MB", "CPU ratio", "Bytes ratio", "Points", "Matched")


def print_job(job: str, results: Results) -> None:
    for name, files in results.items():
        ours, peer = (SMALL, SHARP) if name == SMALL else (OURS, name)
        ratios = Ratios.of(results[ours], results[peer]) if peer != OURS and peer in results else None
        score = _score(files)
        row(
            job if name == OURS else "",
            name,
            f"{_cpu_ms(files):.1f}",
            f"{mean(file.bytes for file in files) / 1000:.1f}",
            "" if score is None else f"{score:.1f}",
            f"{_peak(files) / 1e6:.0f}",
            *([*ratios.cells(), ratios.matched(ours)] if ratios else [""] * 4),
        )


def _print_group(work: str, jobs: dict[str, Results], peer: str, aim: float, ours: str = OURS) -> None:
    """The CPU ratio of several jobs is that of their totals. They are matched if each of them is."""
    each = {job: Ratios.of(r[ours], r[peer]) for job, r in jobs.items() if ours in r and peer in r}
    if not each:
        return
    ratios = [*each.values()]
    scores = [ratio.score for ratio in ratios if ratio.score is not None]
    total = sum(_cpu_ms(jobs[job][ours]) for job in each) / sum(_cpu_ms(jobs[job][peer]) for job in each)
    together = Ratios(
        total if len(each) > 1 else ratios[0].cpu,
        geometric_mean(ratio.bytes for ratio in ratios),
        mean(scores) if scores else None,
    )
    matched = together.matched(ours)
    if len(each) > 1 and (unmatched := [job for job, ratio in each.items() if ratio.matched(ours) == "no"]):
        matched = f"{matched} together; not {', '.join(unmatched)}" if matched == "yes" else "no"
    row(work, peer, f"{aim:.2f}", *together.cells(), matched)


def _worst(results: dict[str, Results]) -> Iterator[tuple[str, str]]:
    """The job in which each peer does best."""
    for peer in PEERS:
        if ratios := {job: Ratios.of(r[OURS], r[peer]).cpu for job, r in results.items() if peer in r}:
            yield max(ratios, key=ratios.__getitem__), peer


def summarise(results: dict[str, Results]) -> None:
    avif = {job: r for job, r in results.items() if job.endswith("avif")}
    rest = {job: r for job, r in results.items() if job not in avif}
    single = {job: r for job, r in rest.items() if not job.startswith("ladder")}

    head("Work", "Peer", "Aim", "CPU ratio", "Bytes ratio", "Points", "Matched")
    for peer, aim in ((TUNED_OXIMG, 0.5), (SHARP, 0.3)):
        _print_group("All JPEG and WebP jobs", rest, peer, aim)
    for peer, aim in ((TUNED_OXIMG, 0.75), (OXIMG, 0.5), (SHARP, 0.5)):
        _print_group("Those of one image", single, peer, aim)
    for job, aim in (("ladder-jpeg", 0.3), ("ladder-webp", 0.45)):
        _print_group(job, {job: results.get(job, {})}, TUNED_OXIMG, aim)
    for job, peer in _worst(results):
        _print_group(f"The worst job, {job}", {job: results[job]}, peer, 0.9)
    _print_group("AVIF", avif, SHARP, 0.35)
    for work, jobs in (("all JPEG and WebP jobs", rest), ("those of one image", single), ("AVIF", avif)):
        _print_group(f"`image_effort small`, {work}", jobs, SHARP, 0.75, SMALL)

    if peaks := {job: _peak(r[OURS]) / _peak(r[SHARP]) for job, r in results.items() if SHARP in r}:
        job = max(peaks, key=peaks.__getitem__)
        print(f"\nPeak memory is {min(peaks.values()):.2f} to {peaks[job]:.2f} of sharp's, most in {job} (aim 0.50).")

    bars = {job: {name: _cpu_ms(r[name]) for name in (OURS, *PEERS) if name in r} for job, r in results.items()}
    save("transforms.svg", chart.bars("CPU time of a cold transform, in ms. Each job has its own scale.", bars))
