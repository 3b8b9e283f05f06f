"""The pages for people: the console and Swagger UI. They hold no data, and fetch nothing from outside."""

from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from logitd import console
from logitd.server.routes.routing import json_response

PAGES = ("/ui", "/docs")
_SELF = "'self'"
_PAGE_HEADERS = {
    "Content-Security-Policy": f"{console.policy(_SELF, _SELF)}; connect-src {_SELF}; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # A browser must not mix one release's scripts with another's.
    "Cache-Control": "no-cache",
}


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_PAGE_HEADERS)
        return response


def add_pages(app: FastAPI) -> None:
    """Add `/`, `/ui` and `/docs`."""
    app.add_route("/", _root)
    app.add_route("/ui", _console)
    app.add_route("/ui/plotly.min.js", _plotly)
    app.mount("/ui/assets", _Assets(directory=console.STATIC))
    app.add_route("/docs", _swagger)
    app.mount("/docs/assets", StaticFiles(directory=str(files("fastapi_offline") / "static")))


async def _root(request: Request) -> Response:
    """A browser is sent on to the console. KServe's client asks here whether the server is alive."""
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse("ui")
    return json_response({"status": "alive"})


async def _console(_: Request) -> Response:
    return FileResponse(console.STATIC / "index.html", headers=_PAGE_HEADERS)


async def _plotly(_: Request) -> Response:
    return FileResponse(console.plotly_script(), headers={"Cache-Control": "max-age=86400"})


async def _swagger(_: Request) -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="logitd",
        swagger_js_url="docs/assets/swagger-ui-bundle.js",
        swagger_css_url="docs/assets/swagger-ui.css",
        swagger_favicon_url="docs/assets/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )
