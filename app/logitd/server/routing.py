"""The table of routes: each with who may call it, and its description."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from logitd.errors import LogitdError
from logitd.server.bodies import SMALL_BYTES
from logitd.server.call import Call, Reply
from logitd.server.describe import About
from logitd.server.problems import Problem, problem_of, problem_reply
from logitd.server.service import Service

Handler = Callable[[Service, Call], Awaitable[Reply]]


@dataclass(frozen=True)
class Route:
    """A method and a path. Access goes with the route, so no spelling of a path can get round it."""

    method: str
    path: str
    access: Literal["open", "score", "admin"]
    handle: Handler
    about: About
    refuse: Callable[[Problem], Reply] = problem_reply
    scores: bool = False
    """Whether it scores a body that it holds in memory."""

    async def answer(self, service: Service, call: Call) -> Reply:
        """Check access and reply, in this route's own shape if something is wrong."""
        try:
            if self.access == "score":
                service.access.score(call)
            elif self.access == "admin":
                service.access.admin(call)
            size = int(call.headers.get(b"content-length", service.score_limit.most)) if self.scores else 0
            if not SMALL_BYTES < size <= service.score_limit.most:
                return await self.handle(service, call)
            async with service.bodies.room_for(size):
                return await self.handle(service, call)
        except LogitdError as error:
            return self.refuse(problem_of(error))


class Routes(list[Route]):
    """The routes of one module."""

    def add(
        self,
        method: str,
        paths: str | tuple[str, ...],
        access: Literal["open", "score", "admin"],
        about: About,
        *,
        refuse: Callable[[Problem], Reply] = problem_reply,
        scores: bool = False,
    ) -> Callable[[Handler], Handler]:
        """Decorate a handler."""

        def register(handle: Handler) -> Handler:
            for path in (paths,) if isinstance(paths, str) else paths:
                self.append(Route(method, path, access, handle, about, refuse, scores))
            return handle

        return register


def at_root_and_by_name(action: str) -> tuple[str, str]:
    """Return both paths of an action. At the root it is about the default model."""
    return f"/{action}", f"/models/{{name}}/{action}"


Shortcuts = dict[str, tuple[Route, Mapping[str, str]]]
