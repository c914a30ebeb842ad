"""The page's files, and the studio's calls as JSON."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from avedge.errors import AvedgeError, SettingError
from avedge.teach.folder import UNDO_S
from avedge.web.guard import MAX_REQUEST_BYTES, add_headers, guard
from avedge.web.studio import Studio

ABANDONED_S = 8.0  # an open page asks at least every 3 s
_STATIC = Path(__file__).parent / "static"
# Not the system's table, which on Windows may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _Body:
    def __init__(self, content: object) -> None:
        self._content = content if isinstance(content, dict) else {}

    def __call__(self, name: str, kind: type | UnionType) -> Any:
        if not isinstance(value := self._content.get(name), kind):
            raise SettingError(f"the request's {name} is missing, or of the wrong kind; reload the page")
        return value

    def texts(self, name: str) -> list[str]:
        return [str(each) for each in self(name, list)]


def _actions(studio: Studio) -> dict[str, Callable[[_Body], object]]:
    return {
        "sensitivity": lambda body: setattr(studio.engine, "sensitivity", body("value", int | float)),
        "name": lambda body: studio.add_name(body("kind", str), body("name", str)),
        "rule": lambda body: studio.choose_rule(body("command", str), body("rule", str | None)),
        "type": lambda body: studio.type_phrases(body("command", str), body.texts("texts"), body("language", str)),
        "record": lambda body: studio.record(
            body("command", str), body("person", str | None), body.texts("streams"), body("count", int)
        ),
        "stop": lambda _: studio.stop_recording(),
        "playing": lambda _: studio.note_playing(),
        "delete": lambda body: studio.delete(body.texts("ids"), body("command", str | None)),
        "restore": lambda body: studio.restore(body("ticket", str)),
        "correct": lambda body: studio.correct(body("number", int), body("command", str), body("person", str | None)),
        "train": lambda body: studio.train(confirmed=body("confirmed", bool)),
        "cancel": lambda _: studio.trainer.cancel(),
        "go-back": lambda _: studio.trainer.go_back(),
    }


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (AvedgeError, OSError) as error:
        return web.json_response({"error": str(error)}, status=400)


def application(studio: Studio, token: str) -> web.Application:
    """The page asks for what it shows, so nothing runs while nobody does."""
    actions, files = _actions(studio), {path.name: path for path in _STATIC.iterdir() if path.suffix in _TYPES}
    closing: asyncio.TimerHandle | None = None

    def abandon() -> None:
        nonlocal closing
        closing = None
        studio.close()

    async def live(request: web.Request) -> web.Response:
        nonlocal closing
        if closing:
            closing.cancel()
        else:
            studio.open()
        closing = asyncio.get_running_loop().call_later(ABANDONED_S, abandon)
        return web.json_response(studio.live(picture="picture" in request.query))

    async def library(_: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(studio.library))

    async def take(request: web.Request) -> web.FileResponse:
        return web.FileResponse(studio.take(request.match_info["id"]))

    async def moment(request: web.Request) -> web.Response:
        _, footage = studio.view.held(int(request.match_info["number"]))
        kind = "video/mp4" if footage.pictures else "audio/wav"
        return web.Response(body=await asyncio.to_thread(footage.encoded), content_type=kind)

    async def act(request: web.Request) -> web.Response:
        if (name := request.match_info["action"]) not in actions:
            raise web.HTTPNotFound
        try:
            body = _Body(await request.json())
        except (ValueError, LookupError, RecursionError):
            raise SettingError("the request is not JSON; reload the page") from None
        if name == "delete":
            asyncio.get_running_loop().call_later(UNDO_S + 60, studio.folder.forget_deleted)
        return web.json_response(await asyncio.to_thread(actions[name], body) or {})

    async def file(request: web.Request) -> web.Response:
        if not (path := files.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

    async def add_slash(_: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{token}/")

    middlewares = [guard(token, studio.engine.settings.web.host), _explain]
    app = web.Application(middlewares=middlewares, client_max_size=MAX_REQUEST_BYTES)
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [
            web.get(f"/{token}", add_slash),
            web.get(f"/{token}/api/live", live),
            web.get(f"/{token}/api/library", library),
            web.get(f"/{token}/api/takes/{{id}}", take),
            web.get(f"/{token}/api/moments/{{number:[0-9]{{1,9}}}}", moment),
            web.post(f"/{token}/api/{{action}}", act),
            web.get(f"/{token}/{{name:[^/]*}}", file),
        ]
    )
    return app
