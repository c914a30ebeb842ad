"""The page's server, on a thread beside the daemon."""

import asyncio
import errno
import getpass
import logging
import os
import secrets
import socket
import threading
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from avedge.errors import SettingError
from avedge.features.encoders import check_encoder
from avedge.live.engine import Engine
from avedge.live.events import LiveEvent
from avedge.live.settings import WebSettings
from avedge.recognise.events import NearMiss
from avedge.teach.folder import UNDO_S, ClipFolder
from avedge.web.guard import is_loopback
from avedge.web.routes import application
from avedge.web.studio import Studio
from avedge.web.view import View

log = logging.getLogger(__name__)


class Page:
    def __init__(self, settings: WebSettings, clips: Path, model_path: Path) -> None:
        if settings.voice:
            check_encoder(settings.voice)
        self._settings, self._folder, self._model_path = settings, ClipFolder(clips), model_path
        self._view = View()
        self._studio: Studio | None = None
        try:
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            self._socket = socket.create_server((settings.host, settings.port), family=family)
        except (OSError, TypeError) as error:
            busy = getattr(error, "errno", None) == errno.EADDRINUSE
            problem = "is in use; give another --web-port" if busy else "cannot be had; check --web-host and --web-port"
            raise SettingError(f"port {settings.port} of {settings.host} {problem}") from None

    def start(self, engine: Engine) -> None:
        self._studio = Studio(engine, self._view, self._folder, self._model_path)
        token = secrets.token_urlsafe(16)
        threading.Thread(target=asyncio.run, args=(self._serve(self._studio, token),), name="page", daemon=True).start()
        host, port = self._settings.host, self._socket.getsockname()[1]
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        log.info("takes go to %s; the page is at http://%s:%d/%s/", self._folder.root, shown, port, token)
        if not is_loopback(host):
            log.warning("the page is not encrypted, so others on the network may see it; an ssh tunnel is safer")
        elif "SSH_CONNECTION" in os.environ:
            with suppress(OSError, KeyError):
                tunnel = f"ssh -N -L {port}:{shown}:{port} {getpass.getuser()}@{socket.gethostname()}.local"
                log.info("to reach it from your laptop, first run there: %s", tunnel)

    def send(self, event: LiveEvent) -> None:
        self._view.note(event.event)

    def near_miss(self, miss: NearMiss) -> None:
        self._view.note(miss)

    def close(self) -> None:
        if self._studio:
            self._studio.stop_recording()
            self._studio.trainer.cancel()
            self._folder.forget_deleted(0)  # only the page that deleted a take can undo that

    async def _serve(self, studio: Studio, token: str) -> None:
        # A stranger's bad request must not fill the log, and no log may hold the token.
        errors = logging.getLogger(f"{__name__}.requests")
        errors.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))
        app = application(studio, token)
        runner = web.AppRunner(app, access_log=None, logger=errors, keepalive_timeout=30, auto_decompress=False)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await asyncio.sleep(UNDO_S)
        self._folder.forget_deleted()  # what a daemon that was killed left behind
        await asyncio.Future()
