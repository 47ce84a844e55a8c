"""The soak's traffic: who asks for what, and how often."""

import itertools
import random
from collections.abc import Callable
from dataclasses import replace

from content import NARROWEST, Content, text
from proxy import TOKEN
from wants import Body, Resized, Want

WIDTHS = [48, 96, 160, 320, NARROWEST - 40]
ACCEPTS = ["*/*", "image/webp,*/*", "image/webp,*/*", "image/avif,image/webp,*/*"]
WARM_KEYS = 40


class Mix:
    def __init__(self, content: Content, seed: int, has_store: bool) -> None:
        self.content, self.random, self.numbers = content, random.Random(seed), itertools.count(WARM_KEYS)
        self.locations = ["img", "img", "shared"] if has_store else ["img"]
        warm, cold = self.warm, self.numbers.__next__
        # Each gives the requests that are sent together.
        self.habits: list[tuple[float, Callable[[], list[Want]]]] = [
            (400, lambda: [self.popular()]),
            (350, lambda: [self.text("kept", warm())]),
            (40, lambda: [self.part(self.text("kept", warm()))]),
            (50, lambda: [self.text("brief", warm())]),
            (30, lambda: [self.picture("brief", warm() % 8, width=96)]),
            (40, lambda: [self.file(warm())]),
            (15, lambda: [self.text("kept", cold())]),
            (8, lambda: [self.picture("kept", cold())]),
            (4, lambda: [self.text("private", warm())]),
            (2, lambda: [self.picture("private", warm())]),
            (2, lambda: [self.text("large", self.random.choice([warm(), cold()]))]),
            (0.3, lambda: [self.picture("large", cold())]),
            (3, lambda: [self.bad("broken", self.random.choice([warm(), cold()]), 415, 422)]),
            (2, lambda: [self.bad("missing", self.random.choice([warm(), cold()]), 404)]),
            (2, lambda: [Want(url=f"/img/kept/{warm()}?w=wide", statuses=(400,))]),
            (1, lambda: [self.text("kept", cold())] * 30),
            (1, lambda: [self.picture("kept", cold())] * 30),
            (1, lambda: self.ladder(cold())),
            (0.1, lambda: [self.text("kept", cold()) for _ in range(200)]),
            (0.05, lambda: [self.picture("kept", cold()) for _ in range(100)]),
            (1, lambda: [Want(url=self.random.choice(["/metrics", "/status?format=json"]))]),
            (0.3, lambda: [self.purge()]),
        ]
        self.weights = list(itertools.accumulate(weight for weight, _ in self.habits))

    def next(self) -> list[Want]:
        return self.random.choices(self.habits, cum_weights=self.weights)[0][1]()

    def warm(self) -> int:
        return self.random.randrange(WARM_KEYS)

    def text(self, kind: str, number: int) -> Body:
        path, user = f"/text/{kind}/{number}", str(self.random.randrange(1000)) if kind == "private" else ""
        return Body(url=path, path=path, headers={"x-user": user}, body=text(path, user))

    def part(self, whole: Body) -> Body:
        first, last = sorted(self.random.choices(range(len(whole.body)), k=2))
        # nginx sends all of an answer whose length it does not know yet.
        return replace(whole, headers={"range": f"bytes={first}-{last}"}, statuses=(200, 206))

    def popular(self) -> Resized:
        number = self.warm()
        return self.picture("kept", number, WIDTHS[number % len(WIDTHS)])

    def picture(self, kind: str, number: int, width: int | None = None) -> Resized:
        """With a `width`, a number has few variants."""
        name = None if width else self.random.choice([None, None, "jpeg", "png", "webp"])
        width, is_mirrored = width or self.random.choice(WIDTHS), number % 7 == 0
        query = f"w={width}" + (f"&fmt={name}" if name else "") + ("&flop=1" if is_mirrored else "")
        return Resized(
            url=f"/{self.locations[number % len(self.locations)]}/{kind}/{number}?{query}",
            path=f"/picture/{kind}/{number}",
            headers={"accept": self.random.choice(ACCEPTS)},
            is_private=kind == "private",
            source=self.content.picture(kind, number),
            width=width,
            media_type=name and f"image/{name}",
            is_mirrored=is_mirrored,
        )

    def file(self, number: int) -> Resized:
        width = self.random.choice(WIDTHS) if self.random.random() < 0.98 else self.random.randrange(48, NARROWEST)
        return Resized(url=f"/files/{number}?w={width}", source=self.content.picture("kept", number), width=width)

    def ladder(self, number: int) -> list[Want]:
        return [self.picture("kept", number, width) for width in WIDTHS]

    def bad(self, kind: str, number: int, *statuses: int) -> Want:
        return Want(url=f"/img/{kind}/{number}?w=100", path=f"/picture/{kind}/{number}", statuses=statuses)

    def purge(self) -> Want:
        what = self.random.choice([f"source=/img/kept/{self.warm()}", "prefix=/text/brief/", "prefix=/text/kept/1"])
        url = f"/purge?{what}{self.random.choice(['', '&soft=1'])}"
        return Want(url=url, method="POST", headers={"authorization": f"Bearer {TOKEN}"})
