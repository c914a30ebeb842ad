"""Live commands for Python programs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from avedge.live.engine import Engine
from avedge.live.events import LiveEvent
from avedge.live.outputs import connectors
from avedge.live.outputs.outbox import Outbox
from avedge.live.settings import read_settings
from avedge.model.file import load
from avedge.recognise.contract import Model
from avedge.recognise.events import NearMiss


class _Listening(Engine):
    def __init__(
        self,
        model: Model | str | Path,
        config: str | Path | None = None,
        *,
        on_near_miss: Callable[[NearMiss], None] | None = None,
        **settings: object,
    ) -> None:
        self._outbox = Outbox("the program")
        self._held = False  # by a `with`, which then does the closing
        checked = read_settings(config, **settings)
        loaded = load(model) if isinstance(model, str | Path) else model
        super().__init__(loaded, checked, [self._outbox], on_near_miss, connectors(checked))

    def get(self, timeout_s: float | None = None) -> LiveEvent | None:
        """The next fresh event; None when the time is up or listening has ended."""
        event = self._outbox.take(timeout_s)
        if event is None and self.error:
            raise self.error
        return event


class Listener(_Listening):
    """Opens the devices, and gives each command as it is iterated. Leaving the loop, or the `with`, frees them.

    `config` is a settings file, and keywords override it: `camera="none"`, `mqtt={"url": ...}`. Recognition goes on
    while the loop's body runs, and events that pass `max_age_s` meanwhile are dropped. `on_near_miss` is called from
    the recognition thread, so it must be quick.
    """

    def __iter__(self) -> Iterator[LiveEvent]:
        try:
            yield from iter(self.get, None)
        finally:
            if not self._held:
                self.close()

    def __enter__(self) -> Self:
        self._held = True
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncListener(_Listening):
    """A `Listener` for `async for` and `async with`."""

    async def __aiter__(self) -> AsyncIterator[LiveEvent]:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

        self._outbox.on_change = wake
        try:
            while True:
                changed.clear()
                closed = self._outbox.closed
                if event := self.get(0):
                    yield event
                elif closed:
                    return
                else:
                    await changed.wait()
        finally:
            if not self._held:
                await asyncio.to_thread(self.close)

    async def __aenter__(self) -> Self:
        self._held = True
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)


listen = Listener
listen_async = AsyncListener
