"""Marks the stages of recognition, so that `avedge bench` times the real path. Unwatched, a mark does nothing."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

QUANTISATION, KERNEL, SCORES, FUSION = "quantisation", "kernel", "scores", "fusion"

_stopwatch: ContextVar["Stopwatch | None"] = ContextVar("stopwatch", default=None)
_UNWATCHED = nullcontext()


def descriptors(stream: str) -> str:
    return f"{stream} descriptors"


def stage(name: str) -> AbstractContextManager[None]:
    stopwatch = _stopwatch.get()
    return stopwatch.stage(name) if stopwatch else _UNWATCHED


class Stopwatch:
    """Times the stages that run in one thread. A stage's time leaves out that of the stages within it."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock = clock
        self._spent: dict[str, float] = defaultdict(float)
        self._inner = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _stopwatch.set(self)
        try:
            yield
        finally:
            _stopwatch.reset(token)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        siblings, self._inner, start = self._inner, 0.0, self._clock()
        try:
            yield
        finally:
            elapsed = self._clock() - start
            self._spent[name] += elapsed - self._inner
            self._inner = siblings + elapsed

    def take(self) -> dict[str, float]:
        """What each stage has spent since the last call."""
        spent = dict(self._spent)
        self._spent.clear()
        return spent
