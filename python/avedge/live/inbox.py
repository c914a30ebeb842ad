"""The queue between capture and recognition: the one place where input is dropped."""

import threading
import time
from collections import Counter, deque

from avedge.media.medium import MEDIA, Piece, medium_of


class Inbox:
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()  # frames, and chunks of sound
        self._queues: dict[str, deque[tuple[float, Piece]]] = {stream: deque() for stream in MEDIA}
        self._changed = threading.Condition()

    def put(self, piece: Piece) -> None:
        with self._changed:
            self._queues[medium_of(piece).name].append((time.monotonic(), piece))
            self._drop_old()
            self._changed.notify()

    def take(self, timeout_s: float) -> Piece | None:
        """The piece that has waited longest."""
        with self._changed:
            self._drop_old()
            if not self._changed.wait_for(lambda: any(self._queues.values()), timeout_s):
                return None
            return min(filter(None, self._queues.values()), key=lambda queue: queue[0][0]).popleft()[1]

    def _drop_old(self) -> None:
        now_s = time.monotonic()
        for stream, queue in self._queues.items():
            while queue and now_s - queue[0][0] > MEDIA[stream].max_wait_s:
                queue.popleft()
                self.dropped[stream] += 1
