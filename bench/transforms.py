"""Cold transforms by coldgate in nginx, sharp and oximg, in alternating turns."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import quality
from comparison import OURS, OXIMG, SHARP, SMALL, TUNED_OXIMG, Figures, Results, print_head, print_job, summarise
from contestants import OXIMG_URL, QUERY_URL, TUNED, Cost, cold, coldgate, directory, oximg, sharp
from corpus import pictures
from options import Options, chosen
from servers import Server


@dataclass(frozen=True)
class Job:
    sources: str
    widths: tuple[int, ...]  # asked for at once
    format: str


LADDER = (320, 480, 640, 768, 1024, 1280, 1600, 2048)
JOBS = {
    **{f"large-{w}-{f}": Job("large", (w,), f) for f in ("jpeg", "webp") for w in (1280, 400)},
    "medium-640-webp": Job("medium", (640,), "webp"),
    "alpha-640-webp": Job("alpha", (640,), "webp"),
    "progressive-400-jpeg": Job("progressive", (400,), "jpeg"),
    "phone-1080-webp": Job("phone", (1080,), "webp"),
    **{f"ladder-{f}": Job("large", LADDER, f) for f in ("jpeg", "webp")},
    **{f"large-{w}-avif": Job("large", (w,), "avif") for w in (1280, 400)},
}


@dataclass(frozen=True)
class Contestant:
    name: str
    start: Callable[[Path], AbstractContextManager[Server]]
    url: str
    has_avif: bool


COLDGATE = Contestant(OURS, coldgate, QUERY_URL, True)
PEERS = {
    "sharp": Contestant(SHARP, sharp, QUERY_URL, True),
    "oximg": Contestant(OXIMG, lambda www: oximg({"IMAGES_DIR": str(www)}), OXIMG_URL, False),
    "tuned": Contestant(TUNED_OXIMG, lambda www: oximg({"IMAGES_DIR": str(www)} | TUNED), OXIMG_URL, False),
    "small": Contestant(SMALL, lambda www: coldgate(www, "image_effort small;"), QUERY_URL, True),
}


def _figures(job: Job, source: Path, costs: list[Cost], scored: bool) -> Figures:
    """Every turn's pictures count, since those of a ladder may depend on the order in which it was made."""
    data = source.read_bytes()
    made = [pair for cost in costs for pair in zip(cost.bodies, job.widths, strict=True)]
    return Figures(
        cpu_ms=median(cost.cpu_ms for cost in costs),
        peak_bytes=max(cost.peak_bytes for cost in costs),
        bytes=sum(len(body) for body, _ in made) / len(costs),
        score=mean(quality.score(data, body, width) for body, width in made) if scored else None,
    )


def _run(job: Job, sources: list[Path], servers: dict[Contestant, Server], www: Path, options: Options) -> Results:
    def ask(who: Contestant, source: Path, widths: tuple[int, ...]) -> Cost:
        def paths(file: str) -> list[str]:
            return [who.url.format(file=file, width=width, format=job.format) for width in widths]

        cost = cold(servers[who], www, source, paths)
        if not all(quality.is_format(body, job.format) for body in cost.bodies):
            raise SystemExit(f"{who.name} did not answer with {job.format} for {source.name}")
        return cost

    able = [who for who in servers if who.has_avif or job.format != "avif"]
    costs: dict[tuple[Contestant, Path], list[Cost]] = {(who, source): [] for who in able for source in sources}
    for who in able:
        ask(who, sources[0], job.widths[:1])  # to warm it
    for turn, source in enumerate(sources * options.repeat):
        shift = turn % len(able)
        for who in able[shift:] + able[:shift]:
            costs[who, source].append(ask(who, source, job.widths))
    return {who.name: [_figures(job, source, costs[who, source], options.score) for source in sources] for who in able}


def transforms(options: Options) -> None:
    """CPU, bytes, quality and memory of cold transforms"""
    jobs = {name: JOBS[name] for name in chosen(JOBS, options.jobs)}
    contestants = [COLDGATE, *(PEERS[name] for name in chosen(PEERS, options.peers))]
    sources = {name: pictures(options.set, f"{job.sources}-*")[: options.files] for name, job in jobs.items()}
    if not any(sources.values()):
        raise SystemExit(f"{options.set} has no source for these jobs")
    results: dict[str, Results] = {}
    with ExitStack() as stack:
        www = stack.enter_context(directory())
        servers = {who: stack.enter_context(who.start(www)) for who in contestants}
        print_head()
        for name, job in jobs.items():
            if sources[name]:
                results[name] = _run(job, sources[name], servers, www, options)
                print_job(name, results[name])
    summarise(results)
