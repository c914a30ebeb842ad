"""The daemon as a process: signals, reloading and systemd. Its main thread does nothing that could hang."""

import logging
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Protocol

from avedge.errors import AvedgeError
from avedge.live.logs import StderrLog
from avedge.live.settings import Settings
from avedge.live.systemd import notify, watchdog_s

if TYPE_CHECKING:
    from avedge.live.engine import Engine
    from avedge.live.events import LiveEvent
    from avedge.recognise.events import NearMiss

log = logging.getLogger(__name__)

_CLOSING_S = 1.2
_POLL_S = 0.25
_BROKEN_PIPE = 141


class Page(Protocol):
    """An output that also steers the engine."""

    def start(self, engine: "Engine") -> None: ...
    def send(self, event: "LiveEvent") -> None: ...
    def near_miss(self, miss: "NearMiss") -> None: ...
    def close(self) -> None: ...


def serve(model_path: Path, settings: Settings, make_page: Callable[[], Page] | None = None) -> NoReturn:
    """Listens until it is told to stop, then ends the process. With a page, the model need not be there yet."""
    exits: queue.SimpleQueue[int] = queue.SimpleQueue()  # safe to put to in a signal handler
    reloads: queue.SimpleQueue[None] = queue.SimpleQueue()
    at_terminal = os.isatty(2)

    def hang_up(*_: object) -> None:
        # A terminal that is closed sends SIGHUP too, and must not leave a camera running.
        if at_terminal and not os.isatty(2):
            exits.put(0)
        else:
            reloads.put(None)

    def stdout_closed(error: OSError) -> None:
        closed = isinstance(error, BrokenPipeError)
        problem = "is closed" if closed else f"cannot be written ({error.strerror})"
        log.warning("stdout %s; %s", problem, "commands still go to MQTT" if settings.mqtt.url else "stopping")
        if not settings.mqtt.url:
            exits.put(_BROKEN_PIPE if closed else 1)

    if hasattr(signal, "SIGHUP"):  # before the slow imports, during which it would end the process
        signal.signal(signal.SIGHUP, hang_up)
    import cv2

    from avedge.live.engine import Engine, Output
    from avedge.live.outputs import connectors
    from avedge.live.outputs.lines import JsonLines
    from avedge.live.sources.makers import source_makers
    from avedge.model.file import load

    cv2.setNumThreads(1)  # on frames this small, more only spin
    logs = StderrLog()
    if sys.stdout is None:
        stdout_closed(BrokenPipeError())
    loaded = _behind_links(model_path)
    model = None if make_page and not os.path.lexists(model_path) else load(loaded)
    page = make_page() if make_page else None
    outputs: list[Output] = [JsonLines(1, stdout_closed)] if sys.stdout else []
    engine = Engine(
        model, settings, [*outputs, page] if page else outputs, page.near_miss if page else None, connectors(settings)
    )
    signal.signal(signal.SIGTERM, lambda *_: exits.put(0))
    signal.signal(signal.SIGINT, lambda *_: exits.put(130))
    notify("READY=1", f"STATUS=running {loaded}")
    log.info("ready as %r, %s", settings.name, f"for {', '.join(model.names)}" if model else f"with no {loaded} yet")
    if page:
        page.start(engine)
    if model and (lost := engine.check(model)):
        log.warning("with %s alone, nobody can give %s", *source_makers(settings), ", ".join(lost))
    threading.Thread(target=_reload, args=(engine, model_path, reloads), name="reload", daemon=True).start()

    status = _supervise(engine, exits)
    notify("STOPPING=1")
    closing = threading.Thread(target=engine.close, daemon=True)
    closing.start()
    closing.join(_CLOSING_S)
    logs.finish()
    os._exit(status)  # Python's own exit would wait for, or crash under, a thread that is stuck


def _supervise(engine: "Engine", exits: queue.SimpleQueue[int]) -> int:
    patience_s, fed_s = watchdog_s(), 0.0
    while engine.running:
        with suppress(queue.Empty):
            return exits.get(timeout=_POLL_S)
        if patience_s and engine.progress_s > fed_s + patience_s / 4:
            fed_s = engine.progress_s
            notify("WATCHDOG=1")
    if error := engine.error:
        log.error("recognition failed: %s", error, exc_info=None if isinstance(error, AvedgeError) else error)
    return 1 if error else 0


def _reload(engine: "Engine", link: Path, requests: queue.SimpleQueue[None]) -> None:
    from avedge.model.file import load

    while True:
        _return_memory()
        requests.get()
        path = _behind_links(link)
        notify("RELOADING=1", f"STATUS=loading {path}", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            engine.switch(model := load(path))
        except Exception as error:  # whatever is wrong with the new model, the old one still works
            outcome = f"kept the old model: {error}"
            log.error("%s", outcome)
        else:
            outcome = f"reloaded {path}"
            log.info("%s, for %s", outcome, ", ".join(model.names))
        notify("READY=1", f"STATUS={outcome}")


def _behind_links(path: Path) -> Path:
    """A deploy moves a link, and tells from the status which file is in use."""
    real = Path(os.path.realpath(path))
    return path if real == path.absolute() else real


def _return_memory() -> None:
    """Loading a model leaves copies of it behind as free memory, which glibc keeps unless it is asked."""
    import ctypes

    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
