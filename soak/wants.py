"""Requests, each with the answer that is right for it."""

from dataclasses import dataclass, field

from pictures import Picture, look
from wire import Reply

UNIVERSAL = {"image/jpeg", "image/png", "image/gif"}


@dataclass(frozen=True, kw_only=True)
class Want:
    """One for which any of the `statuses` will do."""

    url: str
    # What the origin is asked for it.
    path: str = ""
    method: str = "GET"
    headers: dict[str, str] = field(default_factory=dict)
    statuses: tuple[int, ...] = (200,)
    is_private: bool = False

    def flaw(self, reply: Reply) -> str | None:
        """What is wrong with a whole reply that has one of the statuses."""
        return None


@dataclass(frozen=True, kw_only=True)
class Body(Want):
    body: bytes

    def flaw(self, reply: Reply) -> str | None:
        wanted = self.body
        if reply.status == 206:
            first, last = map(int, self.headers["range"].removeprefix("bytes=").split("-"))
            wanted = wanted[first : last + 1]
        return None if reply.body == wanted else f"a wrong body of {len(reply.body)} bytes for {len(wanted)}"


@dataclass(frozen=True, kw_only=True)
class Resized(Want):
    source: Picture
    width: int
    # That which the URL names, if any.
    media_type: str | None = None
    is_mirrored: bool = False

    def flaw(self, reply: Reply) -> str | None:
        if reply.status != 200:
            return None
        try:
            seen = look(bytes(reply.body), self.is_mirrored)
        except (OSError, SyntaxError, ValueError) as error:
            return f"a picture that does not decode: {error}"
        allowed = {self.media_type} if self.media_type else UNIVERSAL | set(self.headers.get("accept", "").split(","))
        height = self.width * self.source.size[1] / self.source.size[0]
        if seen.media_type not in allowed or seen.media_type != reply.headers["content-type"]:
            return f"{seen.media_type}, sent as {reply.headers['content-type']}"
        if seen.size[0] != self.width or abs(seen.size[1] - height) > 1:
            return f"a picture of {seen.size}"
        if seen.mark != self.source.mark or not self.media_type and seen.frames != self.source.frames:
            return f"the wrong picture: {seen}"
        if self.is_private and "private" not in reply.headers.get("cache-control", ""):
            return "a private picture that others may store"
        return None
